// A validated reduction, ready to run on any backend.
//
//   TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(view, {.op = Op::kMean, .dims = {1}}));
//   TR_ASSIGN_OR_RETURN(Outcome outcome, job.Run(*lease, input));

#ifndef TENSORREDUCE_KERNELS_JOBS_REDUCE_JOB_H_
#define TENSORREDUCE_KERNELS_JOBS_REDUCE_JOB_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/jobs/leftovers.h"
#include "kernels/operands/operands.h"
#include "kernels/ops/reduction.h"
#include "kernels/plan/plan.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/host_bytes.h"
#include "kernels/runtime/memory_need.h"
#include "kernels/state/finish.h"
#include "kernels/state/outcome.h"
#include "kernels/state/state.h"
#include "tensor/tensor.h"

namespace tensorreduce {

// Unless they say otherwise, the fields mean what their namesakes in ReduceRequest do.
struct ReduceOptions {
  std::optional<bool> clear;
  // The request has a prior: at most one of these two. Its bytes come later, by SetPrior.
  std::optional<View> accumulator;
  bool state = false;
  bool return_state = false;
  bool omit_output = false;
  std::optional<double> weight;
  std::optional<Placement> placement;
  // Give Outcome::unfinished, and nothing else.
  bool unfinished = false;
  HostWork host;
  // Their buffers come later, with the input's.
  Operands operands;
};

class ReduceJob {
 public:
  // What a plan wrote, on the host. The default stands for an empty input.
  struct Raw {
    HostBytes bytes;
    std::string plan = "empty";
    double download_seconds = 0;
    // Present if `bytes` are the input's own cells, which are still to be joined and finished.
    std::optional<Leftovers> leftovers;
    // The span of a resident prior, for such cells.
    HostBytes prior;
  };

  // Messages name the fields of ReduceRequest. The caller checks size() against its limits.
  static absl::StatusOr<ReduceJob> Create(const View& input, const Reduction& reduction,
                                          const ReduceOptions& options = {});

  // There is a prior that counts. Its bytes must then be set before the job runs.
  bool has_prior() const { return accumulator_ || continues_; }
  // The accumulator's buffer, or the encoded state. A state can change size().
  absl::Status SetPrior(absl::Cord bytes);
  // An accumulator that lies in the backend's memory can stay there, unless the input is empty. Its
  // buffer must outlast the job.
  void SetResidentPrior(const std::byte* buffer) { resident_prior_ = buffer; }

  const View& input() const { return input_; }
  // With the input's shape.
  const Operands& operands() const { return operands_; }
  const StateHeader& header() const { return header_; }
  const Numbering& numbering() const { return numbering_; }
  // The input's elements behind each output.
  int64_t count() const;
  OutcomeSize size() const { return SizeOfOutcome(header_, wanted_, prior_count_ + count()); }
  DType output_dtype() const { return header_.finishing.dtype; }
  Extents output_shape() const { return header_.output_shape(); }
  // To launch and conclude so many outputs, apart from the prior's own bytes on the host.
  MemoryNeed NeedFor(int64_t outputs) const;
  // The same by way of cells, but for what the backend needs to make them.
  int64_t HostBytesForCells(int64_t outputs) const;

  // For an order statistic, which order_job.h runs: the input's own cells, and a histogram's edges
  // once its range is found.
  int64_t OrderStateBytes() const {
    return SaturatingBytes(header_.outputs(), header_.cell_bytes(count()));
  }
  void SetEdges(std::vector<double> edges);

  // Outputs can be finished apart from each other: no state is continued or wanted.
  bool separable() const { return !continues_ && !wanted_.state; }
  // The same job over the input in another buffer or, if separable, over a part of it that has all
  // of each reduced dim. Messages number that part's outputs from `first_output`.
  // `operands` are that part's, with their buffers.
  ReduceJob Over(const View& part, int64_t first_output = 0, const Operands& operands = {}) const;
  // For a job over such a part, which starts at `origin`: keeps only that part's share of a prior.
  void NarrowPrior(const Extents& origin);

  // These three need an input that is not empty, and an op that has a reducer. The sink is kResults
  // if there is nothing to join: no prior, state, weight, post or conversion.
  ReducerSpec spec() const;
  Sink sink() const;
  Plan MakePlan(const Machine& machine) const;
  // With operands: the plan for a box that starts at `origin`, which writes to the whole's outputs.
  // A histogram has one too. `finishes` says that no cells are wanted.
  Plan PlanBox(const View& box, const Operands& operands, const Extents& origin, bool finishes,
               const Machine& machine) const;

  // Runs a plan that writes every output to sink(). `input` is in the backend's memory.
  absl::StatusOr<Raw> Launch(Lease& lease, const Plan& plan, const std::byte* input) const;
  // For a caller that makes the cells itself: a Raw that has all but them.
  absl::StatusOr<Raw> RawForCells(Lease& lease) const;
  // Makes the outcome, which needs no lease.
  absl::StatusOr<Outcome> Conclude(Raw raw) const;
  // Both, with the job's own plan.
  absl::StatusOr<Outcome> Run(Lease& lease, const std::byte* input) const;

  // As Run with `plan`, but the output goes to `results` in the backend's memory, and not into the
  // outcome. It waits for the work only if there is a state, or the data could make a result fail.
  absl::StatusOr<Outcome> RunInto(Lease& lease, const Plan& plan, const std::byte* input,
                                  std::byte* results) const;

 private:
  explicit ReduceJob(View input) : input_(std::move(input)) {}

  absl::Status ExpectPrior(const ReduceOptions& options);
  // A Joining's misfit follows its results.
  int64_t MisfitOffset() const { return RoundUp(size().output_bytes, alignof(Misfit)); }
  bool CanMisfit() const;
  bool CanMisfit(const Plan& plan) const;
  void SetFootprint(DimMask reduced);
  absl::Status Join(Lease& lease, const Plan& plan, const std::byte* input, std::byte* results,
                    std::byte* misfit) const;
  absl::StatusOr<Raw> LaunchCells(Lease& lease, const Plan& plan, const std::byte* input) const;
  absl::StatusOr<Outcome> ConcludeCells(Raw& raw) const;

  View input_;
  Operands operands_;
  StateHeader header_;
  Numbering numbering_;
  Wanted wanted_;
  bool unfinished_ = false;
  HostWork host_;
  double weight_ = 1;
  int64_t first_output_ = 0;
  // The prior, if it counts: an accumulator's view and buffer, or a state.
  std::optional<View> accumulator_;
  bool continues_ = false;
  int64_t prior_count_ = 0;
  absl::Cord prior_;
  const std::byte* resident_prior_ = nullptr;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_REDUCE_JOB_H_
