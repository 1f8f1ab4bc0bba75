// Validated states, ready to be joined in the order given. It runs on the host.

#ifndef TENSORREDUCE_KERNELS_MERGE_JOB_H_
#define TENSORREDUCE_KERNELS_MERGE_JOB_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "kernels/finish.h"
#include "kernels/outcome.h"
#include "kernels/reduction.h"
#include "kernels/state.h"

namespace tensorreduce {

class MergeJob {
 public:
  // Messages name the fields of MergeRequest. The caller checks size() against its limits.
  static absl::StatusOr<MergeJob> Create(absl::Span<const absl::Cord> states,
                                         const std::optional<Reduction>& reduction,
                                         bool return_state, bool omit_output);

  OutcomeSize size() const { return SizeOfOutcome(header_, wanted_); }

  absl::StatusOr<Outcome> Run() const;

 private:
  MergeJob() = default;

  StateHeader header_;
  Wanted wanted_;
  std::vector<State> states_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_MERGE_JOB_H_
