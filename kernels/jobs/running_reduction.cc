#include "kernels/jobs/running_reduction.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "kernels/jobs/piece_sizes.h"
#include "kernels/ops/op_info.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Work that keeps something for every output in the backend's memory, from piece to piece. That is
// laid out with the cut dims outermost, which makes the outputs of every piece one stretch.
class Running : public PieceWork {
 public:
  Running(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : job_(std::move(job)),
        backend_(backend),
        outputs_(job_.header().outputs()),
        count_(pieces.count()),
        order_(pieces.cut_dims()),
        steps_(job_.input().rank(), 0) {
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

  absl::StatusOr<Outcome> Finish() override { return job_.Conclude(std::move(raw_)); }

 protected:
  struct Stretch {
    int64_t position = 0;
    // No earlier piece had these outputs.
    bool first = true;
    Plan plan;
  };

  absl::StatusOr<Stretch> PlanPiece(Lease& lease, const Piece& piece, const std::byte* buffer,
                                    SharedPass& shared, const ReducerSpec& spec, Sink sink) {
    const Numbering& whole = job_.numbering();
    Numbering numbering{whole.offset};
    Stretch stretch;
    for (const int d : order_) {
      stretch.position += piece.origin[d] * steps_[d];
      if (IsReduced(job_, d) && piece.turns[d] > 0) stretch.first = false;
      if (whole.steps.empty()) continue;
      numbering.offset += piece.origin[d] * whole.steps[d];
      numbering.steps.push_back(whole.steps[d]);
    }
    const Layout layout = NormalizeReduction(piece.view.Permuted(order_), reduced_, numbering);
    TR_ASSIGN_OR_RETURN(stretch.plan, shared.PlanFor(lease, job_, spec, layout, sink, buffer));
    if (plan_.empty()) plan_ = InPieces(ToString(stretch.plan), count_);
    return stretch;
  }

  // Its strides are among what is kept, and its steps in the row-major output.
  Layout KeptLayout() const {
    Extents strides;
    for (int d = 0; d < job_.input().rank(); ++d) {
      if (!IsReduced(job_, d)) strides.push_back(steps_[d]);
    }
    return NormalizeReduction(
        View::Create(DType::kUint8, job_.header().footprint.kept_shape, strides, 0, outputs_)
            .value(),
        0);
  }

  ReduceJob job_;
  Allocator& backend_;
  int64_t outputs_;
  Buffer kept_;
  std::string plan_;
  ReduceJob::Raw raw_;

 private:
  int64_t count_;
  // The input's dims with the cut ones first, and which of those places are reduced.
  std::vector<int> order_;
  DimMask reduced_ = 0;
  // For each of the input's dims, how far a move goes among what is kept.
  Extents steps_;
};

// Keeps the partials of all outputs, and after them those of one piece.
class RunningPartials final : public Running {
 public:
  RunningPartials(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : Running(std::move(job), pieces, backend),
        spec_(job_.spec()),
        each_(InfoOf(spec_).partial_bytes) {
    const bool joins =
        std::ranges::any_of(pieces.cut_dims(), [&](int d) { return IsReduced(job_, d); });
    bytes_ = SaturatingBytes(
        MemoryNeed::Add(outputs_, joins ? OutputsOfPiece(job_, pieces.shape()) : 0), each_);
  }

  MemoryNeed need() const override {
    return NeedOn(backend_, job_, outputs_) + MemoryNeed{.backend = bytes_};
  }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass& shared) override {
    if (!kept_) {
      TR_ASSIGN_OR_RETURN(kept_, backend_.Allocate(bytes_));
    }
    const Machine& machine = lease.machine();
    TR_ASSIGN_OR_RETURN(const Stretch stretch,
                        PlanPiece(lease, piece, buffer, shared, spec_, Sink::kPartials));
    const auto& [position, first, plan] = stretch;
    TR_RETURN_IF_ERROR(
        lease.Reduce(plan, buffer, kept_.get() + (first ? position : outputs_) * each_));
    if (!first) {
      const Layout pairs{.offset = position,
                         .output_offset = position,
                         .kept = {{OutputsOfPiece(job_, piece.view.shape()), 1, 1}},
                         .reduced = {{2, outputs_ - position, 0}}};
      TR_RETURN_IF_ERROR(lease.Reduce(PlanMerge(spec_, pairs, Sink::kPartials, machine),
                                      kept_.get(), kept_.get()));
    }
    if (!piece.last) return absl::OkStatus();
    TR_ASSIGN_OR_RETURN(
        raw_,
        job_.Launch(lease, PlanMerge(spec_, KeptLayout(), job_.sink(), machine), kept_.get()));
    raw_.plan = plan_;
    kept_.reset();
    return absl::OkStatus();
  }

 private:
  ReducerSpec spec_;
  int each_;
  int64_t bytes_;
};

// Keeps cells. A piece can't be read again, so what they can't take exactly is recounted at once.
class RunningSums final : public Running {
 public:
  RunningSums(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : Running(std::move(job), pieces, backend),
        each_(job_.header().cell_bytes()),
        piece_outputs_(OutputsOfPiece(job_, pieces.shape())),
        dims_(KeptLayout().kept) {}

  MemoryNeed need() const override {
    const int64_t cells = SaturatingBytes(outputs_, each_);
    // A doubt and, on a GPU, a partial.
    const int passing = 8 + (backend_.device_bytes() > 0 ? InfoOf(job_.spec()).partial_bytes : 0);
    return MemoryNeed{job_.HostBytesForCells(outputs_), cells} +
           MemoryNeed{dims_.size() > 1 ? cells : 0, piece_outputs_ * passing};
  }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass& shared) override {
    if (!kept_) {
      TR_ASSIGN_OR_RETURN(kept_, backend_.Allocate(outputs_ * each_));
      TR_ASSIGN_OR_RETURN(raw_, job_.RawForCells(lease));
    }
    TR_ASSIGN_OR_RETURN(
        const Stretch stretch,
        PlanPiece(lease, piece, buffer, shared, job_.Over(piece.view).spec(), Sink::kJoined));
    Joining joining = job_.header().MakeJoining();
    joining.cells = kept_.get() + stretch.position * each_;
    if (!stretch.first) joining.earlier = joining.cells;
    TR_ASSIGN_OR_RETURN(joining.doubts, ReserveDoubts(lease, stretch.plan));
    TR_RETURN_IF_ERROR(lease.Join(stretch.plan, buffer, joining));
    const auto place = [&](int64_t i) { return OutputAt(stretch.position + i); };
    TR_RETURN_IF_ERROR(
        raw_.leftovers->Collect(lease, stretch.plan, buffer, joining.doubts, job_.header(), place));
    return piece.last ? TakeCells(lease) : absl::OkStatus();
  }

 private:
  int64_t OutputAt(int64_t position) const {
    int64_t output = 0;
    for (const Dim& dim : dims_)
      output += std::exchange(position, position / dim.size) % dim.size * dim.step;
    return output;
  }

  absl::Status TakeCells(Lease& lease) {
    raw_.plan = plan_;
    raw_.bytes = HostBytes(outputs_ * each_);
    TR_RETURN_IF_ERROR(lease.Download(kept_.get(), raw_.bytes.span()));
    kept_.reset();
    if (dims_.size() == 1) return absl::OkStatus();
    const HostBytes permuted = std::exchange(raw_.bytes, HostBytes(outputs_ * each_));
    for (int64_t i = 0; i < outputs_; ++i)
      std::memcpy(raw_.bytes.data() + OutputAt(i) * each_, permuted.data() + i * each_, each_);
    return absl::OkStatus();
  }

  int each_;
  int64_t piece_outputs_;
  Dims dims_;
};

}  // namespace

std::unique_ptr<PieceWork> MakeRunningReduction(ReduceJob job, const Pieces& pieces,
                                                Allocator& backend) {
  if (job.header().sums()) return std::make_unique<RunningSums>(std::move(job), pieces, backend);
  return std::make_unique<RunningPartials>(std::move(job), pieces, backend);
}

}  // namespace tensorreduce
