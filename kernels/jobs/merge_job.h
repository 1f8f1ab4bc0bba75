// Joins states in the order given, holding one at a time beside the total. It runs on the host.
//
//   MergeJob job(std::nullopt, Wanted{});
//   for (const absl::Cord& state : states) TR_RETURN_IF_ERROR(job.Add(state));
//   TR_ASSIGN_OR_RETURN(Outcome outcome, std::move(job).Finish());

#ifndef TENSORREDUCE_KERNELS_JOBS_MERGE_JOB_H_
#define TENSORREDUCE_KERNELS_JOBS_MERGE_JOB_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/ops/reduction.h"
#include "kernels/state/finish.h"
#include "kernels/state/outcome.h"
#include "kernels/state/state.h"

namespace tensorreduce {

class MergeJob {
 public:
  // Messages name the fields of MergeRequest.
  MergeJob(std::optional<Reduction> reduction, Wanted wanted, HostWork host = {})
      : reduction_(std::move(reduction)), wanted_(wanted), host_(host) {}

  // After an error the job can only be destroyed.
  absl::Status Add(const absl::Cord& state);

  // These two need a state to have been added. The caller checks size() against its limits.
  OutcomeSize size() const { return SizeOfOutcome(merged_.header, wanted_, merged_.count); }
  absl::StatusOr<Outcome> Finish() &&;

 private:
  std::optional<Reduction> reduction_;
  Wanted wanted_;
  HostWork host_;
  int64_t added_ = 0;
  State merged_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_MERGE_JOB_H_
