// Runs a ReduceJob whose op is an order statistic, on an input that lies whole in a backend's
// memory.
//
//   const OrderJob order(job);
//   TR_ASSIGN_OR_RETURN(Outcome outcome, order.RunInto(lease, input, {results, indices}));

#ifndef TENSORREDUCE_KERNELS_JOBS_ORDER_JOB_H_
#define TENSORREDUCE_KERNELS_JOBS_ORDER_JOB_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/order/task.h"

namespace tensorreduce {

class OrderJob {
 public:
  explicit OrderJob(ReduceJob job);

  // Whatever it doesn't write to `output` is in the outcome: a state, a histogram's edges, and all
  // that the host finished. It waits for the work only for a state or to find a range.
  absl::StatusOr<Outcome> RunInto(Lease& lease, const std::byte* input,
                                  const OrderOutput& output) const;

 private:
  ReduceJob job_;
  // If it is known beforehand, and is all that there is to do.
  std::optional<OrderTask> task_;
};

// Of `box`, a part of the job's input that starts at `origin`. It numbers the outputs and the
// elements as the whole does.
Layout LayoutOfBox(const ReduceJob& job, const View& box, const Extents& origin);
// The task with that layout. A histogram's adds to its counters, and a top-k's asks for no more
// elements than the box has.
OrderTask TaskFor(const ReduceJob& job, const View& box, const Extents& origin);
// The same for the whole input, which is not empty, with counters that start at zero.
OrderTask TaskFor(const ReduceJob& job);
// For people.
std::string ToString(const ReduceJob& job, const Layout& layout);

// Runs a task, and brings its results and then any indices to the host. Indices start at a multiple
// of 8.
absl::StatusOr<HostBytes> FetchOrder(Lease& lease, const OrderTask& task, const std::byte* input,
                                     int64_t result_bytes, int64_t indices = 0);

// For a histogram with no range: the jobs that find the least and the greatest element, and the
// histogram over their results.
bool NeedsRange(const ReduceJob& job);
std::array<ReduceJob, 2> RangeJobs(const ReduceJob& job);
absl::StatusOr<ReduceJob> WithRange(ReduceJob job,
                                    const std::array<absl::StatusOr<Outcome>, 2>& ends);
absl::StatusOr<ReduceJob> WithRange(const ReduceJob& job, Lease& lease, const std::byte* input);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_ORDER_JOB_H_
