#include "kernels/jobs/formed_order.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/jobs/fetch.h"
#include "kernels/jobs/operand_cells.h"
#include "kernels/jobs/order_states.h"
#include "kernels/jobs/piece_sizes.h"
#include "kernels/jobs/rereading_selection.h"
#include "kernels/operands/planner.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Its elements are integers that a float64 may not hold.
bool HasLongIntegers(const ReduceJob& job) {
  const Operands& operands = job.operands();
  return !IsFloat(job.header().mapped_dtype()) &&
         (SizeOf(job.input().dtype()) == 8 ||
          (operands.Has(kMinus) && SizeOf(operands.view(kMinus).dtype()) == 8));
}

// Holds one box.
class Former {
 public:
  Former(const ReduceJob& job, const Pieces& pieces, Allocator& backend)
      : job_(job),
        backend_(backend),
        most_(
            std::min<int64_t>(job.input().size(), backend.device_bytes() > 0 ? 1 << 23 : 1 << 21)),
        ending_(pieces.count() > 1 ? InPieces("", pieces.count()) : "") {}

  // The most elements of a box.
  int64_t most() const { return most_; }
  const std::string& ending() const { return ending_; }
  // The narrowest float that holds an element.
  DType real() const {
    const DType mapped = job_.spec().mapped_dtype();
    return !job_.operands().Has(kMinus) && SizeOf(mapped) <= (IsFloat(mapped) ? 4 : 2)
               ? DType::kFloat32
               : DType::kFloat64;
  }
  MemoryNeed need() const { return {.backend = bytes() + OrderScratchOn(backend_, job_, {most_})}; }

  // Forms a piece where it belongs in `box`, a dense view that starts at `origin`. Returns whether
  // a NaN took part.
  absl::StatusOr<bool> Form(Lease& lease, const Piece& piece, const std::byte* buffer,
                            const View& box, const Extents& origin, bool with_groups = false) {
    if (!memory_) {
      TR_ASSIGN_OR_RETURN(memory_, backend_.Allocate(bytes()));
    }
    OperandProblem problem = {.spec = job_.spec(),
                              .input = piece.view,
                              .operands = job_.operands().TakenFrom(piece.operands),
                              .steps = box.strides()};
    for (int d = 0; d < box.rank(); ++d)
      problem.output_offset += (piece.origin[d] - origin[d]) * box.strides()[d];
    Joining joining = {.spec = {.out_dtype = box.dtype()},
                       .cells = with_groups ? memory_.get() + most_ * 8 : nullptr,
                       .results = memory_.get()};
    TR_ASSIGN_OR_RETURN(const Fetched fetched, Fetch(lease, sizeof(Misfit), [&](std::byte* to) {
                          joining.misfit = reinterpret_cast<Misfit*>(to);
                          return lease.Form(PlanForming(problem), buffer, joining);
                        }));
    const auto misfit = LoadAs<Misfit>(fetched.bytes.data());
    TR_RETURN_IF_ERROR(ToStatus(misfit, job_.header()));
    return misfit.kind == Misfit::Kind::kNan;
  }
  const std::byte* elements() const { return memory_.get(); }
  const std::byte* groups() const { return memory_.get() + most_ * 8; }

 private:
  int64_t bytes() const { return most_ * (InfoOf(job_.header().op).Has(kStateless) ? 8 : 12); }

  const ReduceJob& job_;
  Allocator& backend_;
  int64_t most_;
  std::string ending_;
  Buffer memory_;
};

// The host takes the elements one by one where no NaN can stand for an absent one, or they have
// groups.
class FormedStates final : public PieceWork {
 public:
  FormedStates(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : job_(std::move(job)), former_(job_, pieces, backend), states_(job_) {}

  MemoryNeed need() const override {
    const int64_t batch = std::max(OrderStates::kBatchBytes, former_.most() * 12);
    return former_.need() + MemoryNeed{job_.OrderStateBytes()} +
           MemoryNeed{job_.size().output_bytes} + MemoryNeed{job_.size().second_bytes} +
           MemoryNeed{batch, OrderStates::kBatchBytes};
  }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    return ReaderOf(lease, piece, buffer)(
        Pieces::InMemoryOrder(piece.view, {.elements = former_.most()}),
        [&](Lease&, Piece part, const std::byte*) {
          for (int d = 0; d < part.view.rank(); ++d) part.origin[d] += piece.origin[d];
          return AddBox(lease, part, buffer);
        });
  }

  absl::StatusOr<Outcome> Finish() override {
    TR_ASSIGN_OR_RETURN(Outcome outcome, std::move(states_).Finish());
    outcome.plan = "formed " + outcome.plan + former_.ending();
    return outcome;
  }

 private:
  absl::Status AddBox(Lease& lease, const Piece& part, const std::byte* buffer) {
    const StateHeader& header = job_.header();
    if (!header.grouped && !HasLongIntegers(job_)) {
      const View box = DenseLike(part.view, former_.real());
      TR_ASSIGN_OR_RETURN(const bool nans, former_.Form(lease, part, buffer, box, part.origin));
      if (!nans || header.op == Op::kHistogram)
        return states_.Add(lease, box, part.origin, former_.elements());
    }
    const View box = DenseLike(part.view, WideDType(header));
    TR_RETURN_IF_ERROR(
        former_.Form(lease, part, buffer, box, part.origin, /*with_groups=*/true).status());
    HostBytes elements(box.size() * 8);
    HostBytes groups(box.size() * 4);
    TR_RETURN_IF_ERROR(lease.Download(former_.elements(), elements.span()));
    TR_RETURN_IF_ERROR(lease.Download(former_.groups(), groups.span()));
    states_.AddSingly(box, part.origin, reinterpret_cast<const uint64_t*>(elements.data()),
                      reinterpret_cast<const int32_t*>(groups.data()));
    return absl::OkStatus();
  }

  ReduceJob job_;
  Former former_;
  OrderStates states_;
};

// The selection sees the formed tensor as one that lies in memory, and is too large to take at
// once.
class FormedSelection final : public PieceWork {
 public:
  FormedSelection(ReduceJob job, const Pieces& pieces, Allocator& backend)
      : job_(std::move(job)),
        pieces_(pieces),
        backend_(backend),
        former_(job_, pieces, backend),
        formed_(DenseLike(job_.input(), HasLongIntegers(job_) && !job_.operands().Has(kWhere)
                                            ? DType::kInt64
                                            : former_.real())),
        inner_(MakeRereadingSelection(InnerJob(), {.elements = former_.most()}, backend)) {}

  MemoryNeed need() const override {
    // With what finding the NaNs may take.
    const int64_t counts = SaturatingBytes(job_.header().outputs(), 16);
    return former_.need() + inner_->need() + MemoryNeed{job_.size().output_bytes} +
           MemoryNeed{counts, counts};
  }

  bool rereads() const override { return pieces_.count() > 1; }
  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    return Reread(ReaderOf(lease, piece, buffer));
  }
  absl::Status Reread(ReadPieces read) override {
    bool nans = false;
    TR_RETURN_IF_ERROR(inner_->Reread([&](const Pieces& boxes, UsePiece use) {
      for (int64_t i = 0; i < boxes.count(); ++i) {
        Piece box = boxes[i];
        const Extents origin = OriginOf(box.view);
        const View source = job_.input().Box(origin, box.view.shape());
        box.view = DenseLike(box.view, formed_.dtype());
        const auto form = [&](Lease& lease, const Piece& piece,
                              const std::byte* buffer) -> absl::Status {
          TR_ASSIGN_OR_RETURN(const bool some,
                              former_.Form(lease, piece, buffer, box.view, origin));
          nans = nans || some;
          return piece.last ? use(lease, box, former_.elements()) : absl::OkStatus();
        };
        TR_RETURN_IF_ERROR(read(Pieces::AroundGaps(source, pieces_.limits()).At(origin), form));
      }
      return absl::OkStatus();
    }));
    return nans ? CountNans(read) : absl::OkStatus();
  }

  absl::StatusOr<Outcome> Finish() override {
    TR_ASSIGN_OR_RETURN(Outcome outcome, inner_->Finish());
    outcome.plan = "formed " + outcome.plan + former_.ending();
    Tensor& output = outcome.output.value();
    const DType from = output.view.dtype();
    const DType to = job_.output_dtype();
    if (from == to && nans_.empty()) return outcome;
    const char* const found = output.data.Flatten().data();
    const char* const nans = nans_.Flatten().data();
    HostBytes results(job_.size().output_bytes);
    // Several quantiles have the first dim.
    for (int64_t i = 0, outputs = job_.header().outputs(); i < output.view.size(); ++i) {
      const bool spoilt = !nans_.empty() && LoadAs<int64_t>(nans + i % outputs * 8) > 0;
      const Scalar result =
          spoilt ? Scalar::Float(NAN) : Scalar::Load(from, found + i * SizeOf(from));
      if (!result.Store(to, results.data() + i * SizeOf(to)))
        return ToStatus({.rank = ~static_cast<uint64_t>(i), .kind = Misfit::Kind::kNothing},
                        job_.header());
    }
    output = {View::Dense(to, output.view.shape()), std::move(results).ToCord()};
    return outcome;
  }

 private:
  Reduction OverSameDims(Op op) const {
    Reduction reduction = {.op = op, .elementwise = job_.header().reduced() == 0};
    for (int d = 0; d < formed_.rank(); ++d) {
      if (IsReduced(job_, d)) reduction.dims.push_back(d);
    }
    return reduction;
  }

  ReduceJob InnerJob() const {
    const StateHeader& header = job_.header();
    Reduction reduction = OverSameDims(header.op == Op::kMedian ? Op::kQuantile : header.op);
    reduction.keepdim = header.finishing.keepdim;
    reduction.skip_nan = true;
    reduction.post = header.finishing.post;
    reduction.order = *header.order;
    if (IsFloat(header.finishing.dtype)) reduction.out_dtype = header.finishing.dtype;
    return ReduceJob::Create(formed_, reduction).value();
  }

  Extents OriginOf(const View& box) const {
    Extents origin(box.rank(), 0);
    for (int d = 0; d < box.rank(); ++d) {
      const int64_t stride = formed_.strides()[d];
      if (stride > 0) origin[d] = box.offset() / stride % formed_.shape()[d];
    }
    return origin;
  }

  absl::Status CountNans(ReadPieces read) {
    Reduction reduction = OverSameDims(Op::kCountNan);
    reduction.pre = job_.header().pre;
    TR_ASSIGN_OR_RETURN(ReduceJob job,
                        ReduceJob::Create(job_.input(), reduction, {.operands = job_.operands()}));
    const std::unique_ptr<PieceWork> work = MakeOperandCells(std::move(job), pieces_, backend_);
    TR_RETURN_IF_ERROR(
        read(pieces_, [&](Lease& lease, const Piece& piece, const std::byte* buffer) {
          SharedPass none;
          return work->Add(lease, piece, buffer, none);
        }));
    TR_ASSIGN_OR_RETURN(const Outcome counts, work->Finish());
    nans_ = counts.output.value().data;
    return absl::OkStatus();
  }

  ReduceJob job_;
  Pieces pieces_;
  Allocator& backend_;
  Former former_;
  View formed_;
  std::unique_ptr<PieceWork> inner_;
  // An int64 for each output, if any NaN took part.
  absl::Cord nans_;
};

}  // namespace

std::unique_ptr<PieceWork> MakeFormedOrder(ReduceJob job, const Pieces& pieces,
                                           Allocator& backend) {
  const StateHeader& header = job.header();
  if (header.histogram() != nullptr && (header.binned || header.grouped || HasLongIntegers(job)))
    return MakeOperandCells(std::move(job), pieces, backend);
  if (InfoOf(header.op).Has(kStateless))
    return std::make_unique<FormedSelection>(std::move(job), pieces, backend);
  return std::make_unique<FormedStates>(std::move(job), pieces, backend);
}

}  // namespace tensorreduce
