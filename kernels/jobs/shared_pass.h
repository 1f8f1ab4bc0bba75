// One pass over an input for several jobs, where they ask for statistics (ops/statistics.h) over
// the same dims. Each such job then only finishes the partials that the pass left for it.
//
//   SharedPass shared(jobs);
//   for (const ReduceJob& job : jobs) {
//     TR_ASSIGN_OR_RETURN(const Plan plan, shared.PlanFor(lease, job, input));
//     TR_RETURN_IF_ERROR(job.RunInto(lease, plan, input, results).status());
//   }

#ifndef TENSORREDUCE_KERNELS_JOBS_SHARED_PASS_H_
#define TENSORREDUCE_KERNELS_JOBS_SHARED_PASS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

// It serves one input under one lease. Copy it before its first use for another.
class SharedPass {
 public:
  explicit SharedPass(absl::Span<const ReduceJob> jobs = {});

  // Of the backend's memory, for an input or a piece of this shape.
  int64_t BytesFor(const Extents& shape, bool on_gpu) const;
  bool has_run() const { return partials_ != nullptr; }

  // The job's own plan, or one that starts from the pass. The first of those runs the pass.
  absl::StatusOr<Plan> PlanFor(Lease& lease, const ReduceJob& job, const std::byte* input);
  // The same for a caller that lays the job out itself.
  absl::StatusOr<Plan> PlanFor(Lease& lease, const ReduceJob& job, const ReducerSpec& spec,
                               const Layout& layout, Sink sink, const std::byte* input);

 private:
  bool Serves(const ReduceJob& job) const;
  bool Pays(int64_t outputs, int64_t count, bool on_gpu, bool along_rows = true) const;
  // The partials of a job that it serves, or null if the job must make its own.
  absl::StatusOr<const std::byte*> PartialsOf(Op op, Lease& lease, const Layout& layout,
                                              const std::byte* input);

  // Its statistics are 0 if there is nothing to share.
  ReducerSpec spec_;
  DimMask reduced_ = 0;
  int jobs_ = 0;
  // That of the first job served.
  std::optional<Layout> layout_;
  const std::byte* partials_ = nullptr;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_SHARED_PASS_H_
