#include "kernels/jobs/order_boxes.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/jobs/order_job.h"
#include "kernels/jobs/piece_sizes.h"
#include "kernels/state/order_cells.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

MemoryNeed OrderBoxes::NeedFor(const Extents& shape, const Allocator& backend) const {
  const int64_t each =
      job_.header().result_axis().width * (SizeOf(job_.output_dtype()) + (indices() > 0 ? 8 : 0));
  const int64_t of_box = SaturatingBytes(OutputsOfPiece(job_, shape), each);
  return MemoryNeed{SaturatingBytes(job_.header().outputs(), each), of_box} +
         MemoryNeed{shape == job_.input().shape() ? 0 : of_box,
                    OrderScratchOn(backend, job_, shape)};
}

std::byte* OrderBoxes::results() {
  if (bytes_.size() == 0) bytes_ = HostBytes(indices_at() + indices() * 8);
  return bytes_.data();
}

absl::Status OrderBoxes::Add(Lease& lease, const View& box, const Extents& origin,
                             const std::byte* buffer) {
  // Its indices are the whole's, as it has all of each reduced dim.
  const ReduceJob part = job_.Over(box);
  const OutcomeSize size = part.size();
  TR_ASSIGN_OR_RETURN(HostBytes found, FetchOrder(lease, TaskFor(part), buffer, size.output_bytes,
                                                  indices() > 0 ? size.elements : 0));
  if (box.size() == job_.input().size()) {
    bytes_ = std::move(found);
    return absl::OkStatus();
  }

  const OutputsOfBox in_whole(job_, box.shape(), origin);
  const ResultAxis own = part.header().result_axis();
  const ResultAxis whole = job_.header().result_axis();
  const int64_t outputs = part.header().outputs();
  const auto copy = [&](const std::byte* from, std::byte* to, int64_t bytes) {
    if (in_whole(outputs - 1) - in_whole(0) == outputs - 1 && whole.inner == 1) {
      std::memcpy(to + in_whole(0) * whole.width * bytes, from, size.elements * bytes);
      return;
    }
    for (int64_t i = 0; i < outputs; ++i) {
      const int64_t output = in_whole(i);
      for (int64_t place = 0; place < whole.width; ++place)
        std::memcpy(to + whole.At(output, place) * bytes, from + own.At(i, place) * bytes, bytes);
    }
  };
  copy(found.data(), results(), SizeOf(job_.output_dtype()));
  if (indices() > 0)
    copy(found.data() + RoundUp(size.output_bytes, 8), results() + indices_at(), 8);
  return absl::OkStatus();
}

Outcome OrderBoxes::Finish(const std::string& plan_ending) && {
  const absl::Cord all = std::move(bytes_).ToCord();
  const Extents shape = job_.output_shape();
  Outcome outcome = {
      .output = {{View::Dense(job_.output_dtype(), shape),
                  all.Subcord(0, job_.size().output_bytes)}},
      .plan = ToString(job_, NormalizeReduction(job_.input(), job_.header().footprint.reduced)) +
              plan_ending};
  if (indices() > 0)
    outcome.second_output = {View::Dense(DType::kInt64, shape),
                             all.Subcord(indices_at(), indices() * 8)};
  if (job_.header().op == Op::kHistogram) outcome.second_output = EdgesOf(job_.header());
  return outcome;
}

}  // namespace tensorreduce
