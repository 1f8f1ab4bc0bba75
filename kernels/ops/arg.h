// argmin and argmax.

#ifndef TENSORREDUCE_KERNELS_OPS_ARG_H_
#define TENSORREDUCE_KERNELS_OPS_ARG_H_

#include <bit>
#include <cstdint>
#include <limits>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/order_key.h"
#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct ArgCell {
  // A float64, int64 or uint64, by the kind of the input's dtype.
  uint64_t value;
  // -1 when no element took part.
  int64_t index;

  TR_HOST_DEVICE static ArgCell Combine(ArgCell earlier, ArgCell later, const ReducerSpec& spec) {
    if (later.index < 0) return earlier;
    later.index = static_cast<int64_t>(static_cast<uint64_t>(later.index) + spec.count);
    if (earlier.index < 0) return later;
    if (earlier.Beats(later, spec)) return earlier;
    if (later.Beats(earlier, spec)) return later;
    return (earlier.index < later.index) == spec.last_index ? later : earlier;
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const { return Scalar::Integer(index); }
  TR_HOST_DEVICE bool Valid() const { return index >= -1; }

  TR_HOST_DEVICE bool Beats(ArgCell other, const ReducerSpec& spec) const {
    const auto beats = [&](auto a, auto b) { return WantsLeast(spec.op) ? a < b : a > b; };
    if (IsFloat(spec.dtype)) {
      const auto a = std::bit_cast<double>(value);
      const auto b = std::bit_cast<double>(other.value);
      return beats(a, b) || (std::isnan(a) && !std::isnan(b));
    }
    const bool is_signed = IsSignedInteger(spec.dtype);
    return beats(IntegerFromBits(value, is_signed).integer(),
                 IntegerFromBits(other.value, is_signed).integer());
  }
};

template <typename Key>
class Arg : public ReducerDefaults {
 public:
  using Algebra = Arg;
  using Element = typename Key::Element;
  using Word = typename Key::Word;
  using Result = int64_t;
  struct alignas(16) Partial {
    // The index, negated for `last_index`: among equal keys the lowest rank wins.
    int64_t rank;
    Word key;
  };
  static constexpr bool kIndexed = true;
  static constexpr int64_t kNoRank = std::numeric_limits<int64_t>::max();

  explicit Arg(const ReducerSpec& spec)
      : key_(spec), dtype_(spec.dtype), order_(spec.last_index ? -1 : 1) {}

  TR_HOST_DEVICE Partial Identity() const { return {kNoRank, 0}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    return b.key > a.key || (b.key == a.key && b.rank < a.rank) ? b : a;
  }
  TR_HOST_DEVICE Partial Rebase(Partial p, int64_t index) const {
    return {p.rank == kNoRank ? kNoRank : p.rank + Rank(index), p.key};
  }
  TR_HOST_DEVICE Result Finish(Partial p) const { return p.rank == kNoRank ? -1 : Rank(p.rank); }

  // The partial of one element.
  TR_HOST_DEVICE Partial Candidate(Word canonical_key, int64_t index) const {
    return {key_.IsSkipped(canonical_key) ? kNoRank : Rank(index), canonical_key};
  }
  // Whether ties go to the earlier of two elements whose indices differ by `step`.
  TR_HOST_DEVICE bool PrefersEarlier(int64_t step) const { return (step > 0) == (order_ > 0); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<Element, N>& run, Position at) const {
    // Among tied elements, the one wanted has the greatest tag, i ^ mirror.
    const uint32_t mirror = PrefersEarlier(at.step) ? N - 1 : 0;
    // The tag rides in the key's spare bits, if it has any, so that one maximum finds both.
    constexpr Word kTagMask = kSpareBits<Element> > 0 ? N - 1 : 0;
    const auto key = [&](int i) { return key_.Tagged(run.words[i], (i ^ mirror) & kTagMask); };
    const auto tag_of = [&](Word wanted, const auto& key_of) {
      return TreeMax<N>([&](int i) { return key_of(i) == wanted ? i ^ mirror : 0; });
    };
    const auto index = [&](uint32_t tag) { return at.index + (tag ^ mirror) * at.step; };

    const Word top = TreeMax<N>(key);
    const Word best = top & ~kTagMask;
    if (key_.HasTwin(best)) [[unlikely]] {
      const auto canonical = [&](int i) { return key_.Canonical(key(i) & ~kTagMask); };
      const Word tied = key_.Canonical(best);
      if (tied >= p.key) p = Combine(p, Candidate(tied, index(tag_of(tied, canonical))));
    } else if (best >= p.key) {
      p = Combine(p, {Rank(index(kTagMask != 0 ? top & kTagMask : tag_of(best, key))), best});
    }
  }

  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    const auto element = FromWord<Element>(key_.Decode(p.key));
    const Scalar value = Scalar::Load(dtype_, &element);
    use(ArgCell{value.is_float() ? std::bit_cast<uint64_t>(value.ToDouble())
                                 : static_cast<uint64_t>(value.integer()),
                Finish(p)});
  }

  const Key& key() const { return key_; }

 private:
  // Its own inverse.
  TR_HOST_DEVICE int64_t Rank(int64_t index) const { return index * order_; }

  Key key_;
  DType dtype_;
  int64_t order_;
};

struct ArgFamily {
  template <typename T>
  using Reducer = Arg<KeyOf<T>>;
  template <typename T>
  using Cell = ArgCell;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_ARG_H_
