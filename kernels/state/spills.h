// Sums that two float64s can't hold. Such a sum's Pair is a mark, and its digits are kept aside,
// with those of the other outputs of its block.

#ifndef TENSORREDUCE_KERNELS_STATE_SPILLS_H_
#define TENSORREDUCE_KERNELS_STATE_SPILLS_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "kernels/ops/estimate.h"
#include "kernels/ops/long_sum.h"
#include "kernels/state/terms.h"

namespace tensorreduce {

// What the Pair of a spilled sum holds.
inline constexpr Pair kSpilled = {0, NAN};

inline bool IsSpilled(Pair pair) { return pair.hi == 0 && std::isnan(pair.lo); }
inline Estimate EstimateOf(Pair pair) {
  return IsSpilled(pair) ? Estimate::Unknown() : Estimate{pair.hi, pair.lo, 0};
}
inline Pair PairAt(const std::byte* pairs, int64_t slot) {
  return LoadAs<Pair>(pairs + slot * sizeof(Pair));
}

// Room for any sum, and for the steps of dividing two.
struct HostDigits {
  static constexpr int kLowest = -3 * kMaxPlace - 16;

  std::array<int64_t, 2 * kMaxPlace - kLowest> digits = {};
};

class HostSum : private HostDigits, public LongSum {
 public:
  HostSum() : LongSum(digits.data(), 1, kLowest) {}
  HostSum(const HostSum&) = delete;
  HostSum& operator=(const HostSum&) = delete;

  // These two add `factor` times a number.
  void AddTerms(absl::Span<const Term> terms, Dyadic factor = {1, 0, false});
  // `terms` are those of the block that `pairs` starts. The Pair is finite.
  void AddSlot(const std::byte* pairs, absl::Span<const Term> terms, int slot,
               Dyadic factor = {1, 0, false});

  void AppendTo(Terms& terms, int slot = 0);
};

// Some slots of a block, in ascending order.
class Slots {
 public:
  void Add(int slot) { slots_[size_++] = slot; }
  const uint16_t* begin() const { return slots_.data(); }
  const uint16_t* end() const { return slots_.data() + size_; }

 private:
  int size_ = 0;
  std::array<uint16_t, 2 * kBlockOutputs> slots_;
};

// Calls `add(slot, sum)` with the sum in each of those slots of a block, and keeps what it leaves.
// Terms whose slots no longer have the mark are dropped.
void Amend(std::byte* pairs, Terms& terms, const Slots& slots,
           absl::FunctionRef<void(int, HostSum&)> add);

// Adds sums that are given as terms alone, such as a recount's.
void AddLeftovers(std::byte* pairs, Terms& terms, const Terms& leftovers);
// Orders terms by slot, and joins those of each.
void Compact(Terms& terms);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_SPILLS_H_
