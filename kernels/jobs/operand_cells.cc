#include "kernels/jobs/operand_cells.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "kernels/jobs/fetch.h"
#include "kernels/jobs/piece_sizes.h"
#include "kernels/operands/planner.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Sorting takes 16 bytes for each, which for a large box is at most a quarter of it.
int64_t MostLabels(const View& box) {
  return std::clamp<int64_t>(box.size() / 64 * SizeOf(box.dtype()), 1 << 22, 1 << 30);
}

// Cuts only the dims along which the groups vary.
class Parts {
 public:
  Parts(const View& box, const Operands& operands, const Plan& plan)
      : shape_(box.shape()), pieces_(Pieces::InMemoryOrder(box, {})) {
    if (plan.operands->walk.labels() <= MostLabels(box)) return;
    Extents varying = shape_;
    for (int d = 0; d < box.rank() && plan.operands->edges.empty(); ++d) {
      if (operands.view(kBy).strides()[d] == 0) varying[d] = 1;
    }
    pieces_ = Pieces::InMemoryOrder(box.Box(Extents(box.rank(), 0), varying),
                                    {.elements = MostLabels(box)});
  }

  int64_t count() const { return pieces_.count(); }
  // `whole` is the piece that was cut.
  Piece Of(const Piece& whole, int64_t i) const {
    Piece part = pieces_[i];
    Extents shape = shape_;
    for (const int d : pieces_.cut_dims()) shape[d] = part.view.shape()[d];
    part.view = whole.view.Box(part.origin, shape);
    part.operands = whole.operands.Box(part.origin, shape);
    for (size_t d = 0; d < shape.size(); ++d) {
      part.origin[d] += whole.origin[d];
      part.turns[d] += whole.turns[d];
    }
    return part;
  }

 private:
  Extents shape_;
  Pieces pieces_;
};

class OperandCells final : public PieceWork {
 public:
  OperandCells(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : job_(std::move(job)), pieces_(pieces), backend_(backend) {}

  MemoryNeed need() const override {
    // The lease's own machine may differ a little.
    const Machine machine = {.multiprocessors = backend_.device_bytes() > 0 ? 132 : 0};
    const Extents origin(job_.input().rank(), 0);
    const Piece largest = {job_.input().Box(origin, pieces_.shape()), origin, origin, true,
                           job_.operands().Box(origin, pieces_.shape())};
    const Parts parts(largest.view, largest.operands, PlanFor(largest, machine));
    const Plan plan = PlanFor(parts.Of(largest, 0), machine);
    return MemoryNeed{job_.HostBytesForCells(job_.header().outputs()), bytes()} +
           MemoryNeed{.backend = plan.scratch_bytes + plan.operands->walk.outputs() * 8};
  }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    const Machine& machine = lease.machine();
    if (pieces_.count() == 1) {
      const Plan plan = job_.PlanBox(piece.view, piece.operands, piece.origin, true, machine);
      if (IsOnePlan(job_, plan)) {
        TR_ASSIGN_OR_RETURN(raw_, job_.Launch(lease, plan, buffer));
        return absl::OkStatus();
      }
    }
    if (!cells_) {
      TR_ASSIGN_OR_RETURN(cells_, backend_.Allocate(bytes()));
      TR_ASSIGN_OR_RETURN(raw_, job_.RawForCells(lease));
    }
    const Parts parts(piece.view, piece.operands, PlanFor(piece, machine));
    for (int64_t i = 0; i < parts.count(); ++i)
      TR_RETURN_IF_ERROR(AddPart(lease, parts.Of(piece, i), buffer));
    if (!piece.last) return absl::OkStatus();
    if (parts_ > 1) raw_.plan = InPieces(raw_.plan, parts_);
    raw_.bytes = HostBytes(bytes());
    return lease.Download(std::exchange(cells_, nullptr).get(), raw_.bytes.span());
  }

  absl::StatusOr<Outcome> Finish() override { return job_.Conclude(std::move(raw_)); }

 private:
  int64_t bytes() const {
    return SaturatingBytes(job_.header().outputs(), job_.header().cell_bytes());
  }
  Plan PlanFor(const Piece& piece, const Machine& machine) const {
    return job_.PlanBox(piece.view, piece.operands, piece.origin, /*finishes=*/false, machine);
  }

  absl::Status AddPart(Lease& lease, const Piece& part, const std::byte* buffer) {
    const StateHeader& header = job_.header();
    const Plan plan = PlanFor(part, lease.machine());
    if (parts_++ == 0) raw_.plan = ToString(*plan.operands);
    Joining joining = header.MakeJoining();
    joining.cells = cells_.get();
    for (int d = 0; d < part.view.rank(); ++d) {
      if (IsReduced(job_, d) && part.turns[d] > 0) joining.earlier = joining.cells;
    }
    TR_ASSIGN_OR_RETURN(joining.doubts, ReserveDoubts(lease, plan));
    TR_ASSIGN_OR_RETURN(const Fetched misfit, Fetch(lease, sizeof(Misfit), [&](std::byte* to) {
                          joining.misfit = reinterpret_cast<Misfit*>(to);
                          return lease.Join(plan, buffer, joining);
                        }));
    TR_RETURN_IF_ERROR(ToStatus(LoadAs<Misfit>(misfit.bytes.data()), header));
    return raw_.leftovers->Collect(lease, plan, buffer, joining.doubts, header, std::identity());
  }

  ReduceJob job_;
  Pieces pieces_;
  Allocator& backend_;
  Buffer cells_;
  int64_t parts_ = 0;
  ReduceJob::Raw raw_;
};

}  // namespace

bool IsOnePlan(const ReduceJob& job, const Plan& plan) {
  return job.separable() && plan.operands->edges.empty() &&
         plan.operands->walk.labels() <= MostLabels(job.input());
}

std::unique_ptr<PieceWork> MakeOperandCells(ReduceJob job, const Pieces& pieces,
                                            Allocator& backend) {
  return std::make_unique<OperandCells>(std::move(job), pieces, backend);
}

}  // namespace tensorreduce
