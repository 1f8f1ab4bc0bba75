#include "kernels/jobs/piecewise_reduction.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/jobs/operand_cells.h"
#include "kernels/jobs/piece_sizes.h"
#include "kernels/jobs/piecewise_order.h"
#include "kernels/jobs/running_reduction.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// A piece holds its lease for some tens of milliseconds at most.
constexpr int64_t kGpuPieceElements = int64_t{1} << 32;
constexpr int64_t kCpuPieceElements = int64_t{1} << 26;
constexpr int64_t kPieceOutputs = int64_t{1} << 22;

// Whether the pieces cut only the leading kept dims, in their order and direction.
bool CompleteOutputsInOrder(const ReduceJob& job, const Pieces& pieces) {
  int next = 0;
  for (const int dim : pieces.cut_dims()) {
    while (next < dim && (IsReduced(job, next) || job.input().shape()[next] == 1)) ++next;
    if (next++ != dim || IsReduced(job, dim) || pieces.Descends(dim)) return false;
  }
  return true;
}

// One piece, or none.
class Whole final : public PieceWork {
 public:
  Whole(ReduceJob job, const Allocator& backend) : job_(std::move(job)), backend_(backend) {}

  MemoryNeed need() const override { return NeedOn(backend_, job_, job_.header().outputs()); }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass& shared) override {
    job_ = job_.Over(piece.view, 0, piece.operands);
    TR_ASSIGN_OR_RETURN(const Plan plan, shared.PlanFor(lease, job_, buffer));
    TR_ASSIGN_OR_RETURN(raw_, job_.Launch(lease, plan, buffer));
    return absl::OkStatus();
  }
  absl::StatusOr<Outcome> Finish() override { return job_.Conclude(std::move(raw_)); }

 private:
  ReduceJob job_;
  const Allocator& backend_;
  ReduceJob::Raw raw_;
};

// Each piece is a reduction of its own.
class Slabs final : public PieceWork {
 public:
  Slabs(ReduceJob job, const Pieces& pieces, const Allocator& backend)
      : job_(std::move(job)),
        count_(pieces.count()),
        need_(NeedOn(backend, job_, OutputsOfPiece(job_, pieces.shape()))) {}

  MemoryNeed need() const override { return need_; }
  int64_t early_bytes() const override { return job_.size().output_bytes; }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass& shared) override {
    slab_ = job_.Over(piece.view, done_, piece.operands);
    slab_->NarrowPrior(piece.origin);
    done_ += slab_->header().outputs();
    TR_ASSIGN_OR_RETURN(const Plan plan, shared.PlanFor(lease, *slab_, buffer));
    TR_ASSIGN_OR_RETURN(raw_, slab_->Launch(lease, plan, buffer));
    if (outcome_.plan.empty()) outcome_.plan = InPieces(raw_.plan, count_);
    outcome_.download_seconds += raw_.download_seconds;
    return absl::OkStatus();
  }

  absl::StatusOr<absl::Cord> TakeOutput() override {
    TR_ASSIGN_OR_RETURN(Outcome slab, slab_->Conclude(std::move(raw_)));
    return std::move(slab.output->data);
  }

  absl::StatusOr<Outcome> Finish() override {
    outcome_.output = Tensor{View::Dense(job_.output_dtype(), job_.output_shape()), {}};
    return std::move(outcome_);
  }

 private:
  ReduceJob job_;
  int64_t count_;
  MemoryNeed need_;
  int64_t done_ = 0;
  std::optional<ReduceJob> slab_;
  ReduceJob::Raw raw_;
  Outcome outcome_;
};

}  // namespace

Pieces CutForReductions(const View& input, absl::Span<const ReduceJob> jobs,
                        const Allocator& backend, int64_t bytes, bool resident) {
  PieceLimits limits{bytes, backend.device_bytes() > 0 ? kGpuPieceElements : kCpuPieceElements};
  for (const ReduceJob& job : jobs) {
    if (input.size() > 0 && job.separable())
      limits.elements = std::min(limits.elements, SaturatingBytes(job.spec().count, kPieceOutputs));
  }
  if (resident && !jobs.empty() && input.size() > limits.elements) {
    Pieces slabs = Pieces::Across(input, jobs[0].header().reduced(), limits);
    const auto suits = [&](const ReduceJob& job) {
      return job.separable() && !job.header().grouped && CompleteOutputsInOrder(job, slabs);
    };
    if (std::ranges::all_of(jobs, suits) && !CutsMemoryFinely(input, slabs)) return slabs;
  }
  return Pieces::InMemoryOrder(input, limits);
}

std::unique_ptr<PieceWork> ReduceInPieces(ReduceJob job, const Pieces& pieces, Allocator& backend) {
  const StateHeader& header = job.header();
  if (header.order || header.binned) return OrderInPieces(std::move(job), pieces, backend);
  const bool apart = job.separable() && !header.grouped;
  if (pieces.count() == 0 || (pieces.count() == 1 && (apart || !job.operands().any())))
    return std::make_unique<Whole>(std::move(job), backend);
  if (apart && CompleteOutputsInOrder(job, pieces))
    return std::make_unique<Slabs>(std::move(job), pieces, backend);
  if (job.operands().any()) return MakeOperandCells(std::move(job), pieces, backend);
  return MakeRunningReduction(std::move(job), pieces, backend);
}

absl::StatusOr<Outcome> ReduceResident(const ReduceJob& job, Lease& lease, Allocator& backend,
                                       const std::byte* input) {
  const Pieces pieces = Pieces::InMemoryOrder(job.input(), {});
  const std::unique_ptr<PieceWork> work = ReduceInPieces(job, pieces, backend);
  if (pieces.count() == 0) return work->Finish();
  Piece whole = pieces[0];
  whole.operands = job.operands();
  SharedPass none;
  TR_RETURN_IF_ERROR(work->Add(lease, whole, input, none));
  return work->Finish();
}

}  // namespace tensorreduce
