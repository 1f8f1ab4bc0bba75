#include "kernels/jobs/merge_job.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/state/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// `first`, finished as `reduction` asks.
absl::StatusOr<StateHeader> FinishedAs(const StateHeader& first, Reduction reduction) {
  StateHeader header = first;
  if (!CanFinishAs(first.op, reduction.op)) header.op = reduction.op;
  header.pre = reduction.pre;
  header.skip_nan = reduction.skip_nan;
  header.last_index = reduction.last_index;
  TR_RETURN_IF_ERROR(header.SetParameters(reduction));
  header.binned = nullptr;
  if (first.binned && reduction.op == Op::kHistogram) {
    header.footprint.kept_shape.pop_back();
    header.Weigh();
    reduction.op = header.op;
  }
  TR_RETURN_IF_ERROR(CheckCompatible(first, header, "states[0]", "reduction"));

  if (!reduction.dims.empty() || reduction.elementwise) {
    TR_ASSIGN_OR_RETURN(const DimMask reduced, ResolveDims(reduction, first.input_rank()));
    if (reduced != first.reduced()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "reduction.dims is [%s], but states[0] reduced other dimensions; give those, or none",
          absl::StrJoin(reduction.dims, ", ")));
    }
  }
  TR_ASSIGN_OR_RETURN(header.finishing, Finishing::Create(reduction, first.mapped_dtype()));
  if (header.output_shape().size() > kMaxRank)
    return absl::InvalidArgumentError("the output would have too many dimensions");
  return header;
}

}  // namespace

absl::Status MergeJob::Add(const absl::Cord& state) {
  const std::string field = absl::StrFormat("states[%d]", added_);
  TR_ASSIGN_OR_RETURN(State next, DecodeState(state, field));
  if (added_++ > 0) {
    TR_RETURN_IF_ERROR(CheckCompatible(merged_.header, next.header, "states[0]", field));
    return Continue(merged_, std::move(next), host_);
  }
  if (reduction_) {
    TR_ASSIGN_OR_RETURN(next.header, FinishedAs(next.header, *reduction_));
  }
  merged_ = std::move(next);
  return absl::OkStatus();
}

absl::StatusOr<Outcome> MergeJob::Finish() && {
  return tensorreduce::Finish(std::move(merged_), wanted_, host_);
}

}  // namespace tensorreduce
