#include "kernels/jobs/piecewise_order.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/jobs/formed_order.h"
#include "kernels/jobs/order_boxes.h"
#include "kernels/jobs/order_job.h"
#include "kernels/jobs/order_states.h"
#include "kernels/jobs/piece_sizes.h"
#include "kernels/jobs/piecewise_reduction.h"
#include "kernels/jobs/rereading_selection.h"
#include "kernels/order/edges.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

bool CutsOutputs(const ReduceJob& job, const Pieces& pieces) {
  return std::ranges::any_of(pieces.cut_dims(), [&](int d) { return IsReduced(job, d); });
}

std::string Ending(const Pieces& pieces) {
  return pieces.count() > 1 ? InPieces("", pieces.count()) : "";
}

class WholeOutputs final : public PieceWork {
 public:
  WholeOutputs(ReduceJob job, const Pieces& pieces, const Allocator& backend)
      : boxes_(std::move(job)),
        need_(boxes_.NeedFor(pieces.shape(), backend)),
        ending_(Ending(pieces)) {}

  MemoryNeed need() const override { return need_; }
  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    return boxes_.Add(lease, piece.view, piece.origin, buffer);
  }
  absl::StatusOr<Outcome> Finish() override { return std::move(boxes_).Finish(ending_); }

 private:
  OrderBoxes boxes_;
  MemoryNeed need_;
  std::string ending_;
};

class ByStates final : public PieceWork {
 public:
  ByStates(const ReduceJob& job, const Pieces& pieces, const Allocator& backend)
      : states_(job), ending_(Ending(pieces)) {
    // A sketch's batch has at most a word for each element, and any other's is its cells.
    const int64_t batch = std::min(
        OrderStates::kBatchBytes, job.header().op == Op::kApproxQuantile
                                      ? SaturatingBytes(ElementCount(pieces.shape()).value_or(0), 8)
                                      : job.OrderStateBytes());
    need_ = MemoryNeed{job.OrderStateBytes()} + MemoryNeed{job.size().output_bytes} +
            MemoryNeed{job.size().second_bytes} +
            MemoryNeed{batch, batch + OrderScratchOn(backend, job, pieces.shape())};
  }

  MemoryNeed need() const override { return need_; }
  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    return states_.Add(lease, piece.view, piece.origin, buffer);
  }
  absl::StatusOr<Outcome> Finish() override {
    TR_ASSIGN_OR_RETURN(Outcome outcome, std::move(states_).Finish());
    outcome.plan += ending_;
    return outcome;
  }

 private:
  OrderStates states_;
  MemoryNeed need_;
  std::string ending_;
};

// The counters stay in the backend's memory, as a piece may have far more of them than elements.
class RunningHistogram final : public PieceWork {
 public:
  RunningHistogram(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : job_(std::move(job)), backend_(backend), ending_(Ending(pieces)) {}

  MemoryNeed need() const override {
    return MemoryNeed{job_.OrderStateBytes(), job_.OrderStateBytes()} +
           MemoryNeed{job_.size().output_bytes};
  }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    const int64_t bytes = job_.OrderStateBytes();
    OrderTask task = TaskFor(job_, piece.view, piece.origin);
    if (!counters_) {
      TR_ASSIGN_OR_RETURN(counters_, backend_.Allocate(bytes));
      std::get<Counting>(task.what).fresh = bytes / 8;
    }
    TR_RETURN_IF_ERROR(lease.Order(task, buffer, {counters_.get()}));
    if (!piece.last) return absl::OkStatus();
    raw_ = {HostBytes(bytes), ToString(job_, task.layout) + ending_, 0, Leftovers{}};
    return lease.Download(counters_.get(), raw_.bytes.span());
  }
  absl::StatusOr<Outcome> Finish() override { return job_.Conclude(std::move(raw_)); }

 private:
  ReduceJob job_;
  Allocator& backend_;
  std::string ending_;
  Buffer counters_;
  ReduceJob::Raw raw_;
};

// A histogram that reads its input for its range, and then for its counts.
class RangeFirst final : public PieceWork {
 public:
  RangeFirst(ReduceJob job, Pieces pieces, Allocator& backend)
      : job_(std::move(job)), pieces_(std::move(pieces)), backend_(backend) {}

  MemoryNeed need() const override {
    ReduceJob like = job_;
    like.SetEdges(EdgesAround(Scalar::Float(0), Scalar::Float(1), job_.header().histogram()->bins));
    return OrderInPieces(std::move(like), pieces_, backend_)->need();
  }

  bool rereads() const override { return pieces_.count() > 1; }
  absl::Status Reread(ReadPieces read) override {
    const auto [least, greatest] = RangeJobs(job_);
    const std::array ends = {ReduceInPieces(least, pieces_, backend_),
                             ReduceInPieces(greatest, pieces_, backend_)};
    const auto feed = [&](absl::Span<const std::unique_ptr<PieceWork>> works) {
      return read(pieces_, [&](Lease& lease, const Piece& piece, const std::byte* buffer) {
        SharedPass none;
        for (const auto& work : works) TR_RETURN_IF_ERROR(work->Add(lease, piece, buffer, none));
        return absl::OkStatus();
      });
    };
    TR_RETURN_IF_ERROR(feed(ends));
    TR_RETURN_IF_ERROR(Start(WithRange(job_, {ends[0]->Finish(), ends[1]->Finish()})));
    return feed({&ranged_, 1});
  }

  // The one piece is at hand for both.
  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    return Reread(ReaderOf(lease, piece, buffer));
  }

  absl::StatusOr<Outcome> Finish() override {
    if (!ranged_) TR_RETURN_IF_ERROR(Start(WithRange(job_, {Outcome{}, Outcome{}})));
    return ranged_->Finish();
  }

 private:
  absl::Status Start(absl::StatusOr<ReduceJob> ranged) {
    if (!ranged.ok()) return ranged.status();
    ranged_ = OrderInPieces(*std::move(ranged), pieces_, backend_);
    return absl::OkStatus();
  }

  ReduceJob job_;
  Pieces pieces_;
  Allocator& backend_;
  std::unique_ptr<PieceWork> ranged_;
};

}  // namespace

bool MustReread(const ReduceJob& job, const Pieces& pieces) {
  return pieces.count() > 1 &&
         (NeedsRange(job) || (InfoOf(job.header().op).Has(kStateless) &&
                              (job.operands().any() || CutsOutputs(job, pieces))));
}

std::unique_ptr<PieceWork> OrderInPieces(ReduceJob job, const Pieces& pieces, Allocator& backend) {
  if (NeedsRange(job)) return std::make_unique<RangeFirst>(std::move(job), pieces, backend);
  if (job.operands().any() && pieces.count() > 0)
    return MakeFormedOrder(std::move(job), pieces, backend);
  if (MustReread(job, pieces)) return MakeRereadingSelection(job, pieces.limits(), backend);
  if (pieces.count() > 0 && job.separable() && !CutsOutputs(job, pieces))
    return std::make_unique<WholeOutputs>(std::move(job), pieces, backend);
  if (pieces.count() > 0 && job.header().op == Op::kHistogram)
    return std::make_unique<RunningHistogram>(std::move(job), pieces, backend);
  return std::make_unique<ByStates>(job, pieces, backend);
}

}  // namespace tensorreduce
