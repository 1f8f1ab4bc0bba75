// What a backend is asked for by the order statistics, as a plain value. Lease::Order runs it.

#ifndef TENSORREDUCE_KERNELS_ORDER_TASK_H_
#define TENSORREDUCE_KERNELS_ORDER_TASK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "kernels/order/keys.h"
#include "kernels/order/ranks.h"
#include "kernels/plan/layout.h"

namespace tensorreduce {

// Each output has `width` results, along a dim of their own that has `inner` outputs inside it.
struct ResultAxis {
  TR_HOST_DEVICE int64_t At(int64_t output, int64_t place) const {
    if (inner == 1) return output * width + place;
    const int64_t outer = output < inner ? 0 : output / inner;
    return output + (outer * (width - 1) + place) * inner;
  }

  int64_t width = 1;
  int64_t inner = 1;
};

// Quantiles or a trimmed mean of whole outputs.
struct Selection {
  // Its table is the task's.
  Ranking ranking;
  // Gives the bucket of each quantile's element.
  bool approximate = false;
  ResultAxis axis;
  DType dtype = DType::kFloat32;
  Function post = Function::kNone;
};

// The best elements of whole outputs, and their indices. The elements are ranked, the layout's
// reduced dims are in the order of the indices, and there are at least axis.width elements.
struct Top {
  ResultAxis axis;
  DType dtype = DType::kFloat32;
};

// The bins of a histogram. The table has the first key of each.
struct Edges {
  // The keys that lie in a bin, if any do.
  uint64_t first = 1;
  uint64_t last = 0;
  // The highest bin whose first key is one of those.
  int top = 0;
  // If `scale` is not 0, the bins are even enough for EdgeGuess. It is their number in a unit, and
  // the first key lies `lead` bins beyond the first edge.
  double scale = 0;
  double lead = 0;
};

// A pass of narrowing (ranks.h), over the digit of `bits` that ends `shift` bits above the bottom
// of a wide key. The table has the slots' prefixes, for each output. NaNs are not counted.
struct Digits {
  TR_HOST_DEVICE bool first() const { return shift + bits == 64; }

  // Only slots 0 and 1 can lead.
  TR_HOST_DEVICE bool few() const { return pairs == 1 || trims || first(); }

  int pairs;
  int shift;
  int bits;
  bool trims;
};

// The counter of a wide key in such a pass, or -1 if it has no slot's prefix.
TR_HOST_DEVICE int DigitBin(Digits digits, const uint64_t* prefixes, uint64_t key) {
  const auto digit = static_cast<int>(key >> digits.shift & ((1U << digits.bits) - 1));
  if (digits.first()) return digit;
  const int end = digits.shift + digits.bits;
  const int leader = LeaderOf(prefixes, digits.pairs, key >> end << end);
  return leader < 0 ? -1 : leader << digits.bits | digit;
}

// The bins of sketch::Bins.
struct Buckets {};

// The digits of a clamped sum. The table has the keys of the four slots, for each output.
struct Clamped {};

// Adds to `width` int64 counters for each output, so it may be given any part of the elements.
struct Counting {
  // No key can be counted.
  bool idle() const {
    const Edges* const edges = std::get_if<Edges>(&what);
    return edges != nullptr && edges->first > edges->last;
  }

  std::variant<Edges, Digits, Buckets, Clamped> what;
  int64_t width;
  // The counters to set to zero first.
  int64_t fresh = 0;
};

struct OrderTask {
  Elements elements;
  // Its steps number the outputs.
  Layout layout;
  std::variant<Selection, Top, Counting> what;
  // Keys in it are wide ones.
  std::vector<uint64_t> table;
};

struct OrderOutput {
  // Or the counters.
  std::byte* results;
  int64_t* indices = nullptr;
};

// The most scratch memory that a backend takes for so many elements.
constexpr int64_t OrderScratchBytes(int64_t elements, DType dtype) {
  return std::min(elements / 5, int64_t{1} << 40) * SizeOf(dtype) + (48 << 20);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_TASK_H_
