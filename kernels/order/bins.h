// From a key to its bin of a histogram.

#ifndef TENSORREDUCE_KERNELS_ORDER_BINS_H_
#define TENSORREDUCE_KERNELS_ORDER_BINS_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "kernels/order/task.h"

namespace tensorreduce {

// Finds an edge of a key's bin by arithmetic, which gives the same on the host and the device. One
// comparison with that edge's key then gives the bin exactly. It requires edges.scale.
template <typename Word>
class EdgeGuess {
 public:
  EdgeGuess(const Elements& elements, const Edges& edges)
      : value_(elements),
        first_(NarrowKey<Word>(edges.first)),
        top_(edges.top),
        lead_(static_cast<Real>(edges.lead)) {
    const Ordering<Word> order(elements);
    // The first bin may start below zero even if the elements are magnitudes.
    origin_ = Valuer<Word>(elements.Unmapped()).OfFloat(order.Decode(first_));
    const double unit = value_.is_float() ? 1 : static_cast<double>(order.unit());
    scale_ =
        static_cast<Real>(std::min(edges.scale / unit, double{std::numeric_limits<Real>::max()}));
  }

  // From 0 to edges.top for any key. It never falls as a key that lies in a bin rises.
  TR_HOST_DEVICE uint32_t operator()(Word word, Word key) const {
    constexpr Real kWhole = sizeof(Word) == 4 ? 0x1p23 : 0x1p52;
    const Real distance =
        value_.is_float() ? value_.OfFloat(word) - origin_ : static_cast<Real>(key - first_);
    const Word edge =
        std::bit_cast<Word>(distance * scale_ + lead_ + kWhole) - std::bit_cast<Word>(kWhole);
    return static_cast<uint32_t>(std::min<Word>(edge, top_));
  }

 private:
  using Real = typename Valuer<Word>::Real;

  Valuer<Word> value_;
  Word first_;
  uint32_t top_;
  Real origin_, scale_, lead_;
};

// The bin of a key that lies in one, for any edges. `starts[i]` is the first key of bin i.
template <typename Word>
TR_HOST_DEVICE int SearchBin(const Edges& edges, const auto& starts, Word key) {
  int bin = 0;
  for (int count = edges.top + 1; count > 1; count -= count / 2) {
    if (starts(bin + count / 2) <= key) bin += count / 2;
  }
  return bin;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_BINS_H_
