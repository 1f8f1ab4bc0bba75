// What a running state has taken in, apart from the numbers. Whatever could go wrong when an addend
// joins is found here, so that the arithmetic never stops halfway.
//
//   TR_ASSIGN_OR_RETURN(const Tally next, tally.With(addend, "parts[0]"));

#ifndef TENSORREDUCE_KERNELS_RUNNING_TALLY_H_
#define TENSORREDUCE_KERNELS_RUNNING_TALLY_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/running/addend.h"
#include "kernels/state/state.h"

namespace tensorreduce::running {

// What is held for each output. Durable accumulators store these numbers.
enum class Form : uint8_t {
  // Nothing: no element has joined.
  kEmpty = 0,
  // The weighted sum, as a float64. It serves elementwise sums and means of float32 and narrower,
  // in a third or a quarter of the room of cells, for as long as the weights keep it in range.
  kSums = 1,
  // A cell of docs/state-format.md.
  kCells = 2,
};

struct Tally {
  // INVALID_ARGUMENT unless the addend, which messages call `name`, can join.
  absl::StatusOr<Tally> With(const Addend& addend, std::string_view name) const;

  int bytes_per_output() const;
  // For all outputs, or 2^63 - 1 if that is more.
  int64_t bytes() const;

  StateHeader header;
  Form form = Form::kEmpty;
  // The elements behind each output, and the sum of their weights.
  int64_t count = 0;
  double weight = 0;
};

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_TALLY_H_
