// Highway includes this file again for each instruction set. Most loops are plain ones, which the
// compiler turns into that set's vectors; they copy their arguments so that no store can alias
// them.

#include "kernels/cpu/order/loops.h"

#include <algorithm>
#include <bit>
#include <cmath>

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_EMU128 | HWY_SCALAR))
#define HWY_TARGET_INCLUDE "kernels/cpu/order/loops.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Raw, bool kRanked>
HWY_INLINE void LoadRaw(const Ordering<WordOf<Raw>> order, bool bools, const Raw* __restrict from,
                        Dim run, WordOf<Raw>* __restrict keys) {
  const Raw most = bools ? 1 : static_cast<Raw>(-1);
  const auto key = [&](Raw raw) HWY_ATTR {
    const auto plain = order.Key(ToWord(sizeof(Raw) == 1 && raw > most ? most : raw));
    return kRanked ? order.Ranked(plain) : plain;
  };
  if (run.stride != 1) {
    for (int64_t i = 0; i < run.size; ++i) keys[i] = key(from[i * run.stride]);
    return;
  }
  // The processor's own prefetcher stops at each page.
  constexpr int64_t kStretch = 256;
  for (int64_t first = 0; first < run.size; first += kStretch) {
    for (size_t at = 0; run.size >= kStretch && at < kStretch * sizeof(Raw); at += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(from + first) + 4096 + at);
    for (int64_t i = first, end = std::min(first + kStretch, run.size); i < end; ++i)
      keys[i] = key(from[i]);
  }
}

template <typename Word>
[[gnu::flatten]] void Load(const Elements& elements, const Ordering<Word>& order,
                           const std::byte* input, int64_t offset, Dim run, Word* keys) {
  if (elements.converts()) {
    const WordReader<Word, true> reader(elements);
    for (int64_t i = 0; i < run.size; ++i)
      keys[i] = order.Ranked(order.Key(reader.Load(input, offset + i * run.stride)));
    return;
  }
  const auto load = [&]<typename Raw>(TypeTag<Raw>) HWY_ATTR {
    const Raw* const from = reinterpret_cast<const Raw*>(input) + offset;
    const bool bools = elements.dtype == DType::kBool;
    if (elements.ranked) return LoadRaw<Raw, true>(order, bools, from, run, keys);
    LoadRaw<Raw, false>(order, bools, from, run, keys);
  };
  if constexpr (sizeof(Word) == 4) {
    if (order.spare == 24) return load(TypeTag<uint8_t>{});
    if (order.spare == 16) return load(TypeTag<uint16_t>{});
  }
  load(TypeTag<Word>{});
}

template <typename Word>
void SortColumns(absl::Span<const Comparator> network, Word* keys) {
  const hn::ScalableTag<Word> tag;
  for (const auto [first, second] : network) {
    Word* const low = keys + first * kNetworkLanes;
    Word* const high = keys + second * kNetworkLanes;
    for (size_t i = 0; i < kNetworkLanes; i += hn::Lanes(tag)) {
      const auto a = hn::LoadU(tag, low + i);
      const auto b = hn::LoadU(tag, high + i);
      hn::StoreU(hn::Min(a, b), tag, low + i);
      hn::StoreU(hn::Max(a, b), tag, high + i);
    }
  }
}

template <typename Word>
[[gnu::flatten]] void SumColumns(const Word* __restrict keys, int64_t count, Rank rows,
                                 const Ordering<Word>& ordering, const Valuer<Word>& valuer,
                                 Pair* __restrict sums) {
  const Ordering<Word> order = ordering;
  const Valuer<Word> value = valuer;
  const Word* const greatest = keys + (count - 1) * kNetworkLanes;
  double totals[kNetworkLanes];
  for (int i = 0; i < kNetworkLanes; ++i)
    totals[i] = (keys[i] > 0 ? greatest[i] : order.span) < order.span ? -0.0 : NAN;
  for (int64_t row = rows.lower; row <= rows.upper; ++row) {
    for (int i = 0; i < kNetworkLanes; ++i) {
      const double x = value.OfFloat(order.Decode(keys[row * kNetworkLanes + i]));
      const double sum = totals[i] + x;
      const double checked = sum - totals[i] == x ? sum : NAN;
      totals[i] = sum - x == totals[i] ? checked : NAN;
    }
  }
  for (int i = 0; i < kNetworkLanes; ++i) {
    const bool minus_zero = std::bit_cast<uint64_t>(totals[i]) == std::bit_cast<uint64_t>(-0.0);
    sums[i] = {minus_zero ? NAN : totals[i], 0};
  }
}

template <typename Word>
int64_t CountAbove(absl::Span<const Word> keys, Word limit) {
  Word count = 0;
  for (const Word key : keys) count += key > limit ? 1 : 0;
  return static_cast<int64_t>(count);
}

template <typename Word>
Word Least(absl::Span<const Word> keys) {
  Word least = ~Word{0};
  for (const Word key : keys) least = key < least ? key : least;
  return least;
}

template <typename Word>
int FindAtMost(absl::Span<const Word> keys, Word limit, uint16_t* places) {
  const hn::ScalableTag<Word> tag;
  constexpr size_t kGlance = 64;
  int found = 0;
  size_t first = 0;
  for (; first + kGlance <= keys.size(); first += kGlance) {
    uint64_t bits = 0;
    for (size_t i = 0; i < kGlance; i += hn::Lanes(tag))
      bits |= hn::BitsFromMask(tag, hn::LoadU(tag, &keys[first + i]) <= hn::Set(tag, limit)) << i;
    for (; bits != 0; bits &= bits - 1) places[found++] = first + std::countr_zero(bits);
  }
  for (; first < keys.size(); ++first) {
    places[found] = first;
    found += keys[first] <= limit ? 1 : 0;
  }
  return found;
}

template <typename Word>
void DigitBins(absl::Span<const Word> keys, Word span, Digits digits, std::array<Word, 2> prefixes,
               uint32_t* __restrict bins) {
  const int shift = digits.shift - (64 - Ordering<Word>::kBits);
  const Word size = Word{1} << digits.bits;
  for (const Word key : keys) {
    const Word lower = (key - prefixes[0]) >> shift;
    const Word upper = (key - prefixes[1]) >> shift;
    const Word bin = lower < size ? lower : upper < size ? size + upper : kNoBin;
    *bins++ = key <= span ? static_cast<uint32_t>(bin) : kNoBin;
  }
}

template <typename Word>
[[gnu::flatten]] void EdgeBins(absl::Span<const Word> keys, const Ordering<Word>& ordering,
                               const EdgeGuess<Word>& given, const Edges& edges,
                               const Word* __restrict starts, uint32_t* __restrict bins) {
  const Ordering<Word> order = ordering;
  const EdgeGuess<Word> guess = given;
  const auto first = NarrowKey<Word>(edges.first);
  const Word width = NarrowKey<Word>(edges.last) - first;
  for (const Word key : keys) {
    const auto edge = static_cast<int>(guess(order.Decode(key), key));
    const uint32_t bin = edge - (key < starts[edge] ? 1 : 0);
    *bins++ = bin | (key - first <= width ? 0 : kNoBin);
  }
}

template <typename Word>
[[gnu::flatten]] void BucketBins(absl::Span<const Word> keys, const Ordering<Word>& ordering,
                                 const Valuer<Word>& valuer, const sketch::Bins& given,
                                 uint32_t* __restrict bins) {
  const Ordering<Word> order = ordering;
  const Valuer<Word> value = valuer;
  const sketch::Bins buckets = given;
  for (const Word key : keys)
    *bins++ = buckets.BinOf(buckets.CodeOfWord(order, value, order.Decode(key)));
}

int DropUnbinned(uint32_t* bins, int count) {
  const hn::ScalableTag<uint32_t> tag;
  size_t kept = 0;
  for (int i = 0; i < count; i += static_cast<int>(hn::Lanes(tag))) {
    const auto some = hn::LoadU(tag, bins + i);
    const auto binned = hn::And(hn::FirstN(tag, count - i), some != hn::Set(tag, kNoBin));
    hn::StoreU(hn::Compress(some, binned), tag, bins + kept);
    kept += hn::CountTrue(tag, binned);
  }
  return static_cast<int>(kept);
}

template <typename Word>
KeyLoops<Word> LoopsOf() {
  return {Load<Word>,       SortColumns<Word>, SumColumns<Word>, CountAbove<Word>, Least<Word>,
          FindAtMost<Word>, DigitBins<Word>,   EdgeBins<Word>,   BucketBins<Word>, DropUnbinned};
}

}  // namespace

KeyLoops<uint32_t> Loops32() { return LoopsOf<uint32_t>(); }
KeyLoops<uint64_t> Loops64() { return LoopsOf<uint64_t>(); }

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace tensorreduce::cpu {

HWY_EXPORT(Loops32);
HWY_EXPORT(Loops64);

template <>
KeyLoops<uint32_t> KeyLoops<uint32_t>::Best() {
  return HWY_DYNAMIC_DISPATCH(Loops32)();
}
template <>
KeyLoops<uint64_t> KeyLoops<uint64_t>::Best() {
  return HWY_DYNAMIC_DISPATCH(Loops64)();
}

}  // namespace tensorreduce::cpu

#endif  // HWY_ONCE
