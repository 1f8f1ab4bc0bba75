#include "kernels/jobs/piecewise_reduction.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/ops/op_info.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// A piece holds its lease for some tens of milliseconds at most.
constexpr int64_t kGpuPieceElements = int64_t{1} << 32;
constexpr int64_t kCpuPieceElements = int64_t{1} << 26;
constexpr int64_t kPieceOutputs = int64_t{1} << 22;
// A piece that has less of the innermost dim in memory, but not all of it, is slow to read.
constexpr int64_t kLeastStretch = 4096;

bool IsReduced(const ReduceJob& job, int dim) {
  return (job.header().footprint.reduced >> dim & 1) != 0;
}

int64_t OutputsOfPiece(const ReduceJob& job, const Extents& shape) {
  int64_t outputs = 1;
  for (int d = 0; d < std::ssize(shape); ++d) outputs *= IsReduced(job, d) ? 1 : shape[d];
  return outputs;
}

// Whether the pieces cut only the leading kept dims, in their order and direction.
bool CompleteOutputsInOrder(const ReduceJob& job, const Pieces& pieces) {
  int next = 0;
  for (const int dim : pieces.cut_dims()) {
    while (next < dim && (IsReduced(job, next) || job.input().shape()[next] == 1)) ++next;
    if (next++ != dim || IsReduced(job, dim) || pieces.Descends(dim)) return false;
  }
  return true;
}

// The CPU writes straight to the host's copy.
MemoryNeed NeedOn(const Backend& backend, const ReduceJob& job, int64_t outputs) {
  const MemoryNeed need = job.NeedFor(outputs);
  return {need.host, backend.device_bytes() > 0 ? need.backend : 0};
}

std::string InPieces(const std::string& plan, int64_t count) {
  return absl::StrCat(plan, " in ", count, " pieces");
}

// One piece, or none.
class Whole final : public PieceWork {
 public:
  Whole(ReduceJob job, const Backend& backend) : job_(std::move(job)), backend_(backend) {}

  MemoryNeed need() const override { return NeedOn(backend_, job_, job_.header().outputs()); }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer) override {
    job_ = job_.Over(piece.view);
    TR_ASSIGN_OR_RETURN(raw_, job_.Launch(lease, job_.MakePlan(lease.machine()), buffer));
    return absl::OkStatus();
  }
  absl::StatusOr<absl::Cord> TakeOutput() override { return absl::Cord(); }
  absl::StatusOr<Outcome> Finish() override { return job_.Conclude(std::move(raw_)); }

 private:
  ReduceJob job_;
  const Backend& backend_;
  ReduceJob::Raw raw_;
};

// Each piece is a reduction of its own.
class Slabs final : public PieceWork {
 public:
  Slabs(ReduceJob job, const Pieces& pieces, const Backend& backend)
      : job_(std::move(job)),
        count_(pieces.count()),
        need_(NeedOn(backend, job_, OutputsOfPiece(job_, pieces.shape()))) {}

  MemoryNeed need() const override { return need_; }
  int64_t early_bytes() const override { return job_.size().output_bytes; }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer) override {
    slab_ = job_.Over(piece.view, done_);
    slab_->NarrowPrior(piece.origin);
    done_ += slab_->header().outputs();
    TR_ASSIGN_OR_RETURN(raw_, slab_->Launch(lease, slab_->MakePlan(lease.machine()), buffer));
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

// The partials of all outputs, and after them those of one piece. They are laid out with the cut
// dims outermost, which makes the outputs of every piece one stretch.
class Running final : public PieceWork {
 public:
  Running(ReduceJob job, const Pieces& pieces, Backend& backend)
      : job_(std::move(job)),
        backend_(backend),
        spec_(job_.spec()),
        partial_bytes_(InfoOf(spec_).partial_bytes),
        outputs_(job_.header().outputs()),
        count_(pieces.count()),
        order_(pieces.cut_dims()),
        steps_(job_.input().rank(), 0) {
    const bool joins = std::ranges::any_of(order_, [&](int d) { return IsReduced(job_, d); });
    bytes_ =
        SaturatingBytes(MemoryNeed::Add(outputs_, joins ? OutputsOfPiece(job_, pieces.shape()) : 0),
                        partial_bytes_);
    for (int d = 0; d < job_.input().rank(); ++d) {
      if (std::ranges::find(order_, d) == order_.end()) order_.push_back(d);
    }
    int64_t step = 1;
    for (int i = job_.input().rank() - 1; i >= 0; --i) {
      if (IsReduced(job_, order_[i])) {
        reduced_ |= DimMask{1} << i;
      } else {
        steps_[order_[i]] = std::exchange(step, step * job_.input().shape()[order_[i]]);
      }
    }
  }

  MemoryNeed need() const override {
    return NeedOn(backend_, job_, outputs_) + MemoryNeed{.backend = bytes_};
  }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer) override {
    if (!partials_) {
      TR_ASSIGN_OR_RETURN(partials_, backend_.Allocate(bytes_));
    }
    TR_RETURN_IF_ERROR(Join(lease, piece, buffer));
    if (!piece.last) return absl::OkStatus();
    TR_ASSIGN_OR_RETURN(raw_, job_.Launch(lease, PlanLastPass(lease.machine()), partials_.get()));
    raw_.plan = plan_;
    partials_.reset();
    return absl::OkStatus();
  }
  absl::StatusOr<absl::Cord> TakeOutput() override { return absl::Cord(); }
  absl::StatusOr<Outcome> Finish() override { return job_.Conclude(std::move(raw_)); }

 private:
  absl::Status Join(Lease& lease, const Piece& piece, const std::byte* buffer) {
    const Numbering& whole = job_.numbering();
    Numbering numbering{whole.offset};
    int64_t position = 0;
    bool first = true;
    for (const int d : order_) {
      position += piece.origin[d] * steps_[d];
      if (IsReduced(job_, d) && piece.turns[d] > 0) first = false;
      if (whole.steps.empty()) continue;
      numbering.offset += piece.origin[d] * whole.steps[d];
      numbering.steps.push_back(whole.steps[d]);
    }
    const Plan plan =
        PlanReduction(spec_, NormalizeReduction(piece.view.Permuted(order_), reduced_, numbering),
                      Sink::kPartials, lease.machine());
    if (plan_.empty()) plan_ = InPieces(ToString(plan), count_);
    std::byte* const partials = partials_.get();
    TR_RETURN_IF_ERROR(
        lease.Reduce(plan, buffer, partials + (first ? position : outputs_) * partial_bytes_));
    if (first) return absl::OkStatus();

    const Layout pairs{.offset = position,
                       .output_offset = position,
                       .kept = {{OutputsOfPiece(job_, piece.view.shape()), 1, 1}},
                       .reduced = {{2, outputs_ - position, 0}}};
    return lease.Reduce(PlanMerge(spec_, pairs, Sink::kPartials, lease.machine()), partials,
                        partials);
  }

  // Brings the partials to row-major order, and finishes or joins them.
  Plan PlanLastPass(const Machine& machine) const {
    Extents strides;
    for (int d = 0; d < job_.input().rank(); ++d) {
      if (!IsReduced(job_, d)) strides.push_back(steps_[d]);
    }
    const View partials =
        View::Create(DType::kUint8, job_.header().footprint.kept_shape, strides, 0, outputs_)
            .value();
    return PlanMerge(spec_, NormalizeReduction(partials, 0), job_.sink(), machine);
  }

  ReduceJob job_;
  Backend& backend_;
  ReducerSpec spec_;
  int partial_bytes_;
  int64_t outputs_;
  int64_t count_;
  // The input's dims with the cut ones first, and which of those places are reduced.
  std::vector<int> order_;
  DimMask reduced_ = 0;
  // For each of the input's dims, how far a move goes among the partials.
  Extents steps_;
  int64_t bytes_ = 0;
  Buffer partials_;
  std::string plan_;
  ReduceJob::Raw raw_;
};

bool CutsMemoryFinely(const View& input, const Pieces& pieces) {
  return std::ranges::any_of(pieces.cut_dims(), [&](int d) {
    return std::abs(input.strides()[d]) * pieces.shape()[d] < kLeastStretch;
  });
}

}  // namespace

Pieces CutForReductions(const View& input, absl::Span<const ReduceJob> jobs, const Backend& backend,
                        int64_t bytes, bool resident) {
  PieceLimits limits{bytes, backend.device_bytes() > 0 ? kGpuPieceElements : kCpuPieceElements};
  for (const ReduceJob& job : jobs) {
    if (input.size() > 0 && job.separable())
      limits.elements = std::min(limits.elements, SaturatingBytes(job.spec().count, kPieceOutputs));
  }
  if (resident && !jobs.empty() && input.size() > limits.elements) {
    Pieces slabs = Pieces::Across(input, jobs[0].header().footprint.reduced, limits);
    const auto suits = [&](const ReduceJob& job) {
      return job.separable() && CompleteOutputsInOrder(job, slabs);
    };
    if (std::ranges::all_of(jobs, suits) && !CutsMemoryFinely(input, slabs)) return slabs;
  }
  return Pieces::InMemoryOrder(input, limits);
}

std::unique_ptr<PieceWork> ReduceInPieces(ReduceJob job, const Pieces& pieces, Backend& backend) {
  if (pieces.count() <= 1) return std::make_unique<Whole>(std::move(job), backend);
  if (job.separable() && CompleteOutputsInOrder(job, pieces))
    return std::make_unique<Slabs>(std::move(job), pieces, backend);
  return std::make_unique<Running>(std::move(job), pieces, backend);
}

}  // namespace tensorreduce
