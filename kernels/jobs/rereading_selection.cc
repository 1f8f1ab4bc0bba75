#include "kernels/jobs/rereading_selection.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/jobs/order_boxes.h"
#include "kernels/jobs/order_job.h"
#include "kernels/jobs/piece_sizes.h"
#include "kernels/order/batches.h"
#include "kernels/order/narrowing.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// A slab that is brought together, leaving room for the scratch memory of its selection.
constexpr int64_t kSlabBytes = 16 << 20;

class RereadingSelection final : public PieceWork {
 public:
  RereadingSelection(const ReduceJob& job, PieceLimits limits, Allocator& backend)
      : job_(job),
        limits_(limits),
        backend_(backend),
        boxes_(job),
        task_(TaskFor(job)),
        narrowing_(task_.elements, HostSelection(), job.header().outputs(), job.count()) {
    const int64_t fitting =
        resident() ? limits.elements
                   : std::min(limits.elements, kSlabBytes / SizeOf(job.input().dtype()));
    const int64_t narrowed = SaturatingBytes(narrowing_.most_outputs(), job.count());
    narrows_ = job.count() > fitting ||
               (narrowed > fitting && CutsMemoryFinely(job.input(), Slabs(fitting)));
    slab_elements_ = narrows_ ? narrowed : fitting;
  }

  MemoryNeed need() const override {
    const Extents shape = Slabs(slab_elements_).shape();
    if (!narrows_) {
      return boxes_.NeedFor(shape, backend_) +
             MemoryNeed{.backend = resident() ? 0 : slab_elements_ * SizeOf(job_.input().dtype())};
    }
    const int64_t counters = OutputsOfPiece(job_, shape) * narrowing_.width() * 8;
    return MemoryNeed{job_.size().output_bytes} + MemoryNeed{counters, counters};
  }

  bool rereads() const override { return true; }
  absl::Status Reread(ReadPieces read) override {
    const Pieces slabs = Slabs(slab_elements_);
    for (int64_t i = 0; i < slabs.count(); ++i)
      TR_RETURN_IF_ERROR(narrows_ ? Narrow(slabs[i], read) : Gather(slabs[i], read));
    return absl::OkStatus();
  }
  absl::Status Add(Lease&, const Piece&, const std::byte*, SharedPass&) override {
    return absl::OkStatus();
  }

  absl::StatusOr<Outcome> Finish() override {
    return std::move(boxes_).Finish(absl::StrCat(narrows_ ? " narrowed" : " gathered", " in ",
                                                 Slabs(slab_elements_).count(), " slabs"));
  }

 private:
  bool resident() const { return limits_.bytes == PieceLimits{}.bytes; }

  Selection HostSelection() const {
    Selection selection = std::get<Selection>(task_.what);
    selection.ranking.table = task_.table.data();
    return selection;
  }

  Pieces Slabs(int64_t elements) const {
    return Pieces::InMemoryOrder(job_.input(), {.elements = elements},
                                 job_.header().footprint.reduced);
  }

  absl::Status Gather(const Piece& slab, ReadPieces read) {
    const View& view = slab.view;
    const Pieces pieces = Pieces::AroundGaps(view, limits_);
    const View together = DenseLike(view, view.dtype());
    const Extents& strides = together.strides();
    return read(
        pieces, [&](Lease& lease, const Piece& piece, const std::byte* buffer) -> absl::Status {
          if (pieces.count() == 1) return boxes_.Add(lease, piece.view, slab.origin, buffer);
          if (!memory_) {
            TR_ASSIGN_OR_RETURN(memory_, backend_.Allocate(slab_elements_ * SizeOf(view.dtype())));
          }
          Layout copy = {.offset = piece.view.offset()};
          for (int d = 0; d < view.rank(); ++d) {
            copy.kept.push_back({piece.view.shape()[d], piece.view.strides()[d], strides[d]});
            copy.output_offset += piece.origin[d] * strides[d];
          }
          // The greatest of one element is that element.
          const Plan plan =
              PlanReduction({.op = Op::kMax, .dtype = view.dtype()}, Normalized(std::move(copy)),
                            Sink::kResults, lease.machine());
          TR_RETURN_IF_ERROR(lease.Reduce(plan, buffer, memory_.get()));
          if (!piece.last) return absl::OkStatus();
          return boxes_.Add(lease, together, slab.origin, memory_.get());
        });
  }

  absl::Status Narrow(const Piece& slab, ReadPieces read) {
    const ReduceJob part = job_.Over(slab.view);
    const Pieces pieces = Pieces::AroundGaps(slab.view, limits_);
    if (!memory_) {
      TR_ASSIGN_OR_RETURN(memory_,
                          backend_.Allocate(OutputsOfPiece(job_, Slabs(slab_elements_).shape()) *
                                            narrowing_.width() * 8));
    }
    const auto count_all = [&](Counting counting, const std::vector<uint64_t>& table,
                               absl::Span<int64_t> counters) {
      counting.fresh = std::ssize(counters);
      OrderTask task = {task_.elements, {}, counting, table};
      return read(pieces, [&](Lease& lease, const Piece& piece, const std::byte* buffer) {
        task.layout = LayoutOfBox(part, piece.view, piece.origin);
        TR_RETURN_IF_ERROR(lease.Order(task, buffer, {memory_.get()}));
        std::get<Counting>(task.what).fresh = 0;
        if (!piece.last) return absl::OkStatus();
        return lease.Download(memory_.get(), {reinterpret_cast<std::byte*>(counters.data()),
                                              counters.size() * sizeof(int64_t)});
      });
    };
    const OutputsOfBox outputs(job_, slab.view.shape(), slab.origin);
    return narrowing_.Run(part.header().outputs(), count_all, outputs, boxes_.results());
  }

  ReduceJob job_;
  PieceLimits limits_;
  Allocator& backend_;
  OrderBoxes boxes_;
  OrderTask task_;
  Narrowing narrowing_;
  bool narrows_;
  int64_t slab_elements_;
  // A slab's elements, or its counters.
  Buffer memory_;
};

}  // namespace

std::unique_ptr<PieceWork> MakeRereadingSelection(const ReduceJob& job, PieceLimits limits,
                                                  Allocator& backend) {
  return std::make_unique<RereadingSelection>(job, limits, backend);
}

}  // namespace tensorreduce
