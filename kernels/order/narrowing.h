// Selection by counting alone. Each pass counts one more digit of the keys that can still have a
// wanted rank, so its time doesn't depend on the data, and the input may come in any pieces.

#ifndef TENSORREDUCE_KERNELS_ORDER_NARROWING_H_
#define TENSORREDUCE_KERNELS_ORDER_NARROWING_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/order/task.h"

namespace tensorreduce {

// Counters for all the outputs that are narrowed together.
inline constexpr int64_t kNarrowingBytes = 32 << 20;

class Narrowing {
 public:
  // Runs a counting over every element, with the outputs numbered from 0. `counters` start as
  // zeros.
  using CountAll = absl::FunctionRef<absl::Status(
      const Counting&, const std::vector<uint64_t>& table, absl::Span<int64_t> counters)>;

  // For an input that has so many outputs of so many elements. The selection's table is in host
  // memory.
  Narrowing(const Elements& elements, const Selection& selection, int64_t outputs, int64_t count);

  // Counters for each output, in the widest pass.
  int64_t width() const;
  // What Run may be given at a time.
  int64_t most_outputs() const;
  // Whether the pass is over a sketch's buckets.
  bool sketches() const { return sketches_; }
  int bits() const { return bits_; }

  // Writes the results of output i to the place of output `position(i)`.
  absl::Status Run(int64_t outputs, CountAll count_all,
                   absl::FunctionRef<int64_t(int64_t)> position, std::byte* results) const;

 private:
  Elements elements_;
  Selection selection_;
  int64_t count_;
  bool sketches_;
  int bits_ = 11;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_NARROWING_H_
