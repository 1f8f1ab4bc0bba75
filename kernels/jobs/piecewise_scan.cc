#include "kernels/jobs/piecewise_scan.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/ops/op_info.h"
#include "kernels/state/finishing.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr int64_t kPieceElements = int64_t{1} << 21;

class PiecewiseScan final : public PieceWork {
 public:
  PiecewiseScan(ScanJob job, const Pieces& pieces, Backend& backend)
      : job_(std::move(job)),
        backend_(backend),
        steps_(RowMajorStrides(job_.input().shape())),
        count_(pieces.count()),
        turns_(pieces.TurnsAlong(job_.dim())),
        backwards_(pieces.Descends(job_.dim())),
        partial_bytes_(InfoOf(job_.spec()).partial_bytes),
        carry_bytes_(turns_ > 1 ? SaturatingBytes(steps_[job_.dim()], partial_bytes_) : 0),
        piece_elements_(ElementCount(pieces.shape()).value_or(0)) {
    if (count_ == 0) outcome_.plan = "empty";
  }

  MemoryNeed need() const override {
    const int64_t results = piece_elements_ * static_cast<int64_t>(sizeof(double));
    // A conversion adds the results as computed and, on a GPU, their partials.
    const int on_device = job_.output_dtype() == job_.computed_dtype() ? 1 : 3;
    return MemoryNeed{2 * results, backend_.device_bytes() > 0 ? on_device * results : 0} +
           MemoryNeed{backwards_ ? job_.size().output_bytes : 0, SaturatingBytes(carry_bytes_, 2)};
  }

  int64_t early_bytes() const override { return backwards_ ? 0 : job_.size().output_bytes; }

  absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                   SharedPass&) override {
    if (carry_bytes_ > 0 && !carries_) {
      TR_ASSIGN_OR_RETURN(carries_, backend_.Allocate(2 * carry_bytes_));
    }
    int64_t position = 0;
    for (size_t d = 0; d < steps_.size(); ++d) position += piece.origin[d] * steps_[d];
    TR_ASSIGN_OR_RETURN(
        const Outcome part,
        job_.Over(piece.view, position).Run(lease, buffer, CarryOf(piece, position)));
    ready_.Prepend(part.output->data);
    outcome_.download_seconds += part.download_seconds;
    if (outcome_.plan.empty())
      outcome_.plan = count_ == 1 ? part.plan : absl::StrCat(part.plan, " in ", count_, " pieces");
    return absl::OkStatus();
  }

  absl::StatusOr<absl::Cord> TakeOutput() override {
    return backwards_ ? absl::Cord() : std::exchange(ready_, {});
  }

  absl::StatusOr<Outcome> Finish() override {
    outcome_.output = {View::Dense(job_.output_dtype(), job_.input().shape()), std::move(ready_)};
    return std::move(outcome_);
  }

 private:
  // Turns along the scanned dim write the two halves of the buffer alternately.
  ScanCarry CarryOf(const Piece& piece, int64_t position) const {
    if (carry_bytes_ == 0) return {};
    const int64_t turn = piece.turns[job_.dim()];
    std::byte* const first = carries_.get() + position % steps_[job_.dim()] * partial_bytes_;
    return {turn > 0 ? first + (turn - 1) % 2 * carry_bytes_ : nullptr,
            turn + 1 < turns_ ? first + turn % 2 * carry_bytes_ : nullptr};
  }

  ScanJob job_;
  Backend& backend_;
  Extents steps_;
  int64_t count_;
  int64_t turns_;
  bool backwards_;
  int partial_bytes_;
  int64_t carry_bytes_;
  int64_t piece_elements_;
  Buffer carries_;
  absl::Cord ready_;
  Outcome outcome_;
};

}  // namespace

Pieces CutForScan(const ScanJob& job, int64_t bytes) {
  const Pieces pieces = Pieces::InRowMajorOrder(job.input(), {bytes, kPieceElements});
  return job.reverse() && pieces.TurnsAlong(job.dim()) > 1 ? pieces.Reversed() : pieces;
}

std::unique_ptr<PieceWork> ScanInPieces(ScanJob job, const Pieces& pieces, Backend& backend) {
  return std::make_unique<PiecewiseScan>(std::move(job), pieces, backend);
}

}  // namespace tensorreduce
