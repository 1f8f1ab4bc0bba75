#include "kernels/merge_job.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// `first`, finished as `reduction` asks.
absl::StatusOr<StateHeader> FinishedAs(const StateHeader& first, const Reduction& reduction) {
  StateHeader header = first;
  if (!CanFinishAs(first.op, reduction.op)) header.op = reduction.op;
  header.pre = reduction.pre;
  header.skip_nan = reduction.skip_nan;
  header.last_index = reduction.last_index;
  TR_RETURN_IF_ERROR(CheckCompatible(first, header, "states[0]", "reduction"));

  if (!reduction.dims.empty() || reduction.elementwise) {
    TR_ASSIGN_OR_RETURN(const DimMask reduced, ResolveDims(reduction, first.footprint.rank()));
    if (reduced != first.footprint.reduced) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "reduction.dims is [%s], but states[0] reduced other dimensions; give those, or none",
          absl::StrJoin(reduction.dims, ", ")));
    }
  }
  TR_ASSIGN_OR_RETURN(header.finishing, Finishing::Create(reduction, first.mapped_dtype()));
  return header;
}

}  // namespace

absl::StatusOr<MergeJob> MergeJob::Create(absl::Span<const absl::Cord> states,
                                          const std::optional<Reduction>& reduction,
                                          bool return_state, bool omit_output) {
  if (states.empty()) return absl::InvalidArgumentError("states is empty; send at least one");
  MergeJob job;
  for (size_t i = 0; i < states.size(); ++i) {
    const std::string field = absl::StrFormat("states[%d]", i);
    TR_ASSIGN_OR_RETURN(State state, DecodeState(states[i], field));
    if (i == 0) job.header_ = state.header;
    TR_RETURN_IF_ERROR(CheckCompatible(job.header_, state.header, "states[0]", field));
    job.states_.push_back(std::move(state));
  }
  if (reduction) {
    TR_ASSIGN_OR_RETURN(job.header_, FinishedAs(job.header_, *reduction));
  }
  job.wanted_ = Wanted::From(return_state, omit_output);
  return job;
}

absl::StatusOr<Outcome> MergeJob::Run() const {
  State merged{header_};
  for (const State& state : states_) {
    // Continuing an empty state copies.
    State next{header_};
    TR_RETURN_IF_ERROR(Continue(state, next));
    TR_RETURN_IF_ERROR(Continue(merged, next));
    merged = std::move(next);
  }
  return Finish(std::move(merged), nullptr, wanted_);
}

}  // namespace tensorreduce
