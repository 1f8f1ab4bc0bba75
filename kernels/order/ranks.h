// The ranks that a selection looks for. They come in pairs of neighbours, one for each quantile or
// for each end of a trimmed mean. An output's slots hold the lower ranks of all pairs, and then the
// upper ones.

#ifndef TENSORREDUCE_KERNELS_ORDER_RANKS_H_
#define TENSORREDUCE_KERNELS_ORDER_RANKS_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/ops/op.h"
#include "tensor/portable.h"

namespace tensorreduce {

struct Rank {
  int64_t lower;
  // The same, or the next.
  int64_t upper;
  // How far the result lies from the lower one's element to the upper one's.
  double fraction = 0;
};

struct Ranking {
  enum class Kind : uint8_t {
    kQuantiles,
    kTrim,
    // Two ranks of a sample, between whose keys that of the whole's quantile is all but sure to
    // lie. They may be beyond the sample's ends.
    kBracket,
  };

  // How far to either side of the quantile those are.
  TR_HOST_DEVICE static double Margin(double q, int64_t sample) {
    return 4.5 * std::sqrt(static_cast<double>(sample) * q * (1 - q)) + 4;
  }

  TR_HOST_DEVICE int slots() const { return 2 * pairs; }
  // Where the result of pair i goes among an output's.
  TR_HOST_DEVICE int64_t PlaceOf(int i) const {
    return pairs == 1 ? 0 : static_cast<int64_t>(table[pairs + i]);
  }

  // Among `valid` elements, which is at least 1. Lower ranks never fall as i rises, nor do upper
  // ones.
  TR_HOST_DEVICE Rank At(int i, int64_t valid) const {
    if (kind == Kind::kTrim) {
      const auto cut =
          std::min(static_cast<int64_t>(static_cast<double>(valid) * q), (valid - 1) / 2);
      const int64_t rank = i == 0 ? cut : valid - 1 - cut;
      return {rank, rank};
    }
    const bool listed = kind == Kind::kQuantiles && pairs > 1;
    // Rounded as in NumPy, so that 0.1 of 11 elements falls on the second.
    double position =
        (listed ? std::bit_cast<double>(table[i]) : q) * static_cast<double>(valid - 1);
    if (kind == Kind::kBracket) {
      position =
          i == 0 ? std::floor(position - Margin(q, valid)) : std::ceil(position + Margin(q, valid));
    } else if (method == QuantileMethod::kLower) {
      position = std::floor(position);
    } else if (method == QuantileMethod::kHigher) {
      position = std::ceil(position);
    } else if (method == QuantileMethod::kNearest) {
      position = std::rint(position);
    }
    const double whole = std::floor(position);
    const auto rank = static_cast<int64_t>(whole);
    if (kind == Kind::kBracket) return {rank, rank};
    if (whole == position) return {std::min(rank, valid - 1), std::min(rank, valid - 1)};
    return {rank, rank + 1, method == QuantileMethod::kMidpoint ? 0.5 : position - whole};
  }
  TR_HOST_DEVICE int64_t OfSlot(int slot, int64_t valid) const {
    return slot < pairs ? At(slot, valid).lower : At(slot - pairs, valid).upper;
  }

  Kind kind = Kind::kQuantiles;
  QuantileMethod method = QuantileMethod::kLinear;
  int pairs = 1;
  // The one quantile, or the fraction to trim.
  double q = 0;
  // For several quantiles: their bits in ascending order, and then their places.
  const uint64_t* table = nullptr;
};

// A narrowing pass counts the next digit of the keys that share a slot's prefix. Slots with equal
// prefixes share the counters of their leader. This finds it, or gives -1 if no slot has the
// prefix.
TR_HOST_DEVICE int LeaderOf(const uint64_t* prefixes, int pairs, uint64_t prefix) {
  for (int side = 0; side < 2 * pairs; side += pairs) {
    int first = side;
    for (int count = pairs; count > 1; count -= count / 2) {
      if (prefixes[first + count / 2 - 1] < prefix) first += count / 2;
    }
    if (prefixes[first] == prefix) return first;
  }
  return -1;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_RANKS_H_
