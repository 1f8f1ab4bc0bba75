// A validated reduction, ready to run on any backend.
//
//   TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(view, {.op = Op::kMean, .dims = {1}}));
//   TR_ASSIGN_OR_RETURN(Outcome outcome, job.Run(*lease, input));

#ifndef TENSORREDUCE_KERNELS_REDUCE_JOB_H_
#define TENSORREDUCE_KERNELS_REDUCE_JOB_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/backend.h"
#include "kernels/finish.h"
#include "kernels/outcome.h"
#include "kernels/plan.h"
#include "kernels/reduction.h"
#include "kernels/state.h"
#include "tensor/tensor.h"

namespace tensorreduce {

// The fields mean what their namesakes in ReduceRequest do.
struct ReduceOptions {
  std::optional<bool> clear;
  // At most one of these two.
  std::optional<Tensor> accumulator;
  std::optional<absl::Cord> state;
  bool return_state = false;
  bool omit_output = false;
  std::optional<double> weight;
  std::optional<Placement> placement;
};

class ReduceJob {
 public:
  // Messages name the fields of ReduceRequest. The caller checks size() against its limits.
  static absl::StatusOr<ReduceJob> Create(const View& input, const Reduction& reduction,
                                          const ReduceOptions& options = {});

  OutcomeSize size() const { return SizeOfOutcome(header_, wanted_); }
  DType output_dtype() const { return header_.finishing.dtype; }
  Extents output_shape() const { return header_.footprint.OutputShape(header_.finishing.keepdim); }

  // The plan that Run executes; the input must not be empty. When nothing is left to do on the host
  // (no prior, state, weight, post or conversion), it writes the finished output.
  Plan MakePlan(const Machine& machine) const;

  // `input` is the view's buffer, in the backend's memory.
  absl::StatusOr<Outcome> Run(Lease& lease, const std::byte* input) const;

 private:
  explicit ReduceJob(View input) : input_(std::move(input)) {}

  absl::Status SetPrior(const ReduceOptions& options);
  bool FinishesOnBackend() const;

  View input_;
  StateHeader header_;
  Numbering numbering_;
  Wanted wanted_;
  double weight_ = 1;
  // The prior, if it counts.
  std::optional<Tensor> accumulator_;
  std::shared_ptr<const State> earlier_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_REDUCE_JOB_H_
