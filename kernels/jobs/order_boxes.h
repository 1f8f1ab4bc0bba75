// The results of an order statistic whose input comes in boxes that each have whole outputs.

#ifndef TENSORREDUCE_KERNELS_JOBS_ORDER_BOXES_H_
#define TENSORREDUCE_KERNELS_JOBS_ORDER_BOXES_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

class OrderBoxes {
 public:
  // The job is separable, and its input is not empty.
  explicit OrderBoxes(ReduceJob job) : job_(std::move(job)) {}

  // For boxes of this shape.
  MemoryNeed NeedFor(const Extents& shape, const Allocator& backend) const;

  // `box` starts at `origin` of the job's input, and lies in `buffer`.
  absl::Status Add(Lease& lease, const View& box, const Extents& origin, const std::byte* buffer);
  // For a caller that writes some results itself: all the output's.
  std::byte* results();
  // Once every output has its results.
  Outcome Finish(const std::string& plan_ending) &&;

 private:
  int64_t indices() const { return job_.header().op == Op::kTopK ? job_.size().elements : 0; }
  int64_t indices_at() const { return RoundUp(job_.size().output_bytes, sizeof(int64_t)); }

  ReduceJob job_;
  // As FetchOrder gives them.
  HostBytes bytes_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_ORDER_BOXES_H_
