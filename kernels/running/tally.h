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
  // Only on disk, from schema 1: the weighted sum as a float64, and a cell of state format 1.
  kFloatSums = 1,
  kCellsOfVersion1 = 2,
  // A cell of docs/state-format.md.
  kCells = 3,
};

struct Tally {
  // INVALID_ARGUMENT unless the addend, which messages call `name`, can join.
  absl::StatusOr<Tally> With(const Addend& addend, std::string_view name) const;

  int bytes_per_output() const;
  // Of all cells, or 2^63 - 1 if that is more.
  int64_t bytes() const;

  StateHeader header;
  Form form = Form::kEmpty;
  // The elements behind each output, and the sum of their weights.
  int64_t count = 0;
  double weight = 0;
  // That sum for a mean, exactly.
  Terms exact_weight;
  // Of the total's spills. Step::Prepare keeps it up to date.
  int64_t spill_bytes = 0;
};

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_TALLY_H_
