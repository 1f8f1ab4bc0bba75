// Highway includes this file again for each instruction set, and the compiler turns the plain loops
// into that set's vectors.

#include "kernels/cpu/operands/strip.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_EMU128 | HWY_SCALAR))
#define HWY_TARGET_INCLUDE "kernels/cpu/operands/strip.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {
namespace {

// Calls `use(i, element)` for one tensor's share of a line.
template <typename T, typename Use>
HWY_INLINE void ForEach(const Loader& loader, Role role, const Line& line, const Use& use) {
  const T* const all = reinterpret_cast<const T*>(loader.data[role]);
  const T* __restrict const from = all + line.at.of[role];
  const int64_t stride = line.stride.of[role];
  const int size = line.size;
  if (stride == 0) {
    const T only = *from;
    for (int i = 0; i < size; ++i) use(i, only);
  } else if (stride == 1) {
    for (int i = 0; i < size; i += 64 / sizeof(T))
      __builtin_prefetch(all + line.later.of[role] + i, 0, 2);
#pragma GCC ivdep
    for (int i = 0; i < size; ++i) use(i, from[i]);
  } else {
    for (int i = 0; i < size; ++i) use(i, from[i * stride]);
  }
}

// False for an integer whose differences a float64 might not hold.
HWY_NOINLINE bool Read(const Loader& loader, Role role, const Line& line, double* __restrict to) {
  return VisitDType(loader.dtypes[role], [&]<typename T>(TypeTag<T>) HWY_ATTR {
    int64_t large = 0;
    ForEach<T>(loader, role, line, [&](int i, T element) HWY_ATTR {
      to[i] = static_cast<double>(ValueOf(element));
      if constexpr (std::is_integral_v<T> && sizeof(T) == 8) large |= std::fabs(to[i]) >= 0x1p52;
    });
    return large == 0;
  });
}

// `rest` starts as what is subtracted.
bool Subtract(int size, bool exact, bool same_is_zero, double* __restrict value,
              double* __restrict rest) {
  for (int i = 0; same_is_zero && i < size; ++i) {
    const bool same = (value[i] == rest[i]) | (std::isnan(value[i]) & std::isnan(rest[i]));
    value[i] = same ? 0 : value[i];
    rest[i] = same ? 0 : rest[i];
  }
  if (!exact) {
    for (int i = 0; i < size; ++i) value[i] -= rest[i];
    return true;
  }
  int64_t overflows = 0;
  for (int i = 0; i < size; ++i) {
    const Pair difference = ExactSum(value[i], -rest[i]);
    const bool finite = std::isfinite(difference.lo);
    overflows |= static_cast<int64_t>(!finite & std::isfinite(value[i]) & std::isfinite(rest[i]));
    value[i] = difference.hi;
    rest[i] = finite ? difference.lo : 0;
  }
  return overflows == 0;
}

bool Map(Mapping mapping, int size, double* __restrict value) {
  int64_t beyond = 0;
  if (mapping.pre != Function::kSquare) {
    for (int i = 0; i < size; ++i) value[i] = mapping(AsWide(value[i])).pair.hi;
    return true;
  }
  for (int i = 0; i < size; ++i) {
    const double x = value[i];
    const double square = x * x;
    const bool finite = std::isfinite(x);
    beyond |= static_cast<int64_t>(finite & (x != 0) & ((square < 0x1p-800) | (square > 0x1p800)));
    value[i] = mapping.in_float & finite ? Mapping::WithFloatPrecision(square) : square;
  }
  return beyond == 0;
}

HWY_INLINE void Drop(Strip& strip, int i, bool absent, bool rests) {
  strip.value[i] = absent ? 0 : strip.value[i];
  strip.weight[i] = absent ? 0 : strip.weight[i];
  if (rests) strip.rest[i] = absent ? 0 : strip.rest[i];
}

bool Fill(const Loader& loader, const Line& line, bool exact, Strip& strip) {
  const bool masks = loader.Has(kWhere) && line.stride.of[kWhere] != 0;
  const bool masked = loader.Has(kWhere) && !masks && loader.Load(kWhere, line.at.of[kWhere]) == 0;
  const int size = strip.size = masked ? 0 : line.size;
  if (masked) return true;
  const bool rests = exact && loader.Has(kMinus);
  if (!Read(loader, kInput, line, strip.value.data())) return false;
  if (loader.Has(kMinus) &&
      !(Read(loader, kMinus, line, strip.rest.data()) &&
        Subtract(size, exact, loader.same_is_zero, strip.value.data(), strip.rest.data()))) {
    return false;
  }
  if (loader.mapping.pre != Function::kNone) {
    if (!Map(loader.mapping, size, strip.value.data())) return false;
    if (rests) std::fill_n(strip.rest.begin(), size, 0);
  }
  if (loader.magnitude) {
    for (int i = 0; rests && i < size; ++i)
      strip.rest[i] = strip.value[i] < 0 ? -strip.rest[i] : strip.rest[i];
    for (int i = 0; i < size; ++i) strip.value[i] = std::fabs(strip.value[i]);
  }

  const bool skip_nan = loader.skip_nan;
  if (loader.Has(kWeights)) {
    if (!Read(loader, kWeights, line, strip.weight.data())) return false;
  } else if (masks || skip_nan) {
    std::fill_n(strip.weight.begin(), size, 1);
  }
  if (masks) {
    ForEach<uint8_t>(loader, kWhere, line,
                     [&](int i, uint8_t mask) HWY_ATTR { Drop(strip, i, mask == 0, rests); });
  }
  const bool bars = loader.bars_weights;
  for (int i = 0; skip_nan && i < size; ++i)
    Drop(strip, i, std::isnan(strip.value[i]) | (!bars & std::isnan(strip.weight[i])), rests);
  const double limit = loader.weight_limit;
  int64_t wrong = 0;
  for (int i = 0; bars && i < size; ++i)
    wrong |= static_cast<int64_t>(!((strip.weight[i] >= 0) & (strip.weight[i] < limit)));
  return wrong == 0;
}

bool FillGroups(const Loader& loader, const Line& line, Strip& strip) {
  return VisitDType(loader.dtypes[kBy], [&]<typename T>(TypeTag<T>) HWY_ATTR {
    if constexpr (std::is_integral_v<T>) {
      T greatest = 0;
      ForEach<T>(loader, kBy, line, [&](int i, T label) HWY_ATTR {
        greatest = std::max(greatest, label);
        strip.group[i] = static_cast<int32_t>(std::is_signed_v<T> ? std::max<T>(label, -1) : label);
      });
      return std::cmp_less(greatest, loader.groups);
    } else {
      return false;
    }
  });
}

// Calls `step(i, lane)` for each element.
template <typename Step>
HWY_INLINE void InLanes(int size, bool along, const Step& step) {
  int first = 0;
  for (; along && first + kLanesAlong <= size; first += kLanesAlong) {
#pragma GCC ivdep
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanesAlong; ++lane) step(first + lane, lane);
  }
#pragma GCC ivdep
  for (int lane = 0; lane < size - first; ++lane) step(first + lane, lane);
}

template <typename Term>
HWY_INLINE void Add(int size, bool along, bool rough, EstimateLanes& __restrict to,
                    const Term& term) {
  if (rough) {
    return InLanes(size, along, [&](int i, int lane) HWY_ATTR {
      const Pair sum = ExactSum(to.hi[lane], term(i));
      to.hi[lane] = sum.hi;
      to.slack[lane] += std::fabs(sum.lo);
    });
  }
  InLanes(size, along, [&](int i, int lane) HWY_ATTR {
    const Estimate sum = Estimate{to.hi[lane], to.lo[lane], to.slack[lane]}.Plus(term(i));
    to.hi[lane] = sum.hi;
    to.lo[lane] = sum.lo;
    to.slack[lane] = sum.slack;
  });
}

void AddSums(const Strip& __restrict strip, bool along, SumLanes& __restrict lanes) {
  const int size = strip.size;
  const double* __restrict const weight = strip.weight.data();
  for (const Row<double>* row : {&strip.value, &strip.rest}) {
    if (row == &strip.rest && !lanes.subtracts) break;
    const double* __restrict const x = row->data();
    if (!lanes.weighted) {
      Add(size, along, lanes.rough, lanes.sum, [&](int i) HWY_ATTR { return x[i]; });
      continue;
    }
    Add(size, along, lanes.rough, lanes.sum, [&](int i) HWY_ATTR { return x[i] * weight[i]; });
    if (!lanes.long_products) continue;
    Add(size, along, lanes.rough, lanes.sum, [&](int i) HWY_ATTR {
      const Pair product = ExactProduct(x[i], weight[i]);
      return (x[i] != 0) & (weight[i] != 0) & (std::fabs(product.hi) < kLeastExact) ? NAN
                                                                                    : product.lo;
    });
  }
  if (lanes.mean && lanes.weighted) {
    Add(size, along, lanes.rough, lanes.weight, [&](int i) HWY_ATTR { return weight[i]; });
  } else if (lanes.mean) {
    InLanes(size, along, [&](int i, int lane) HWY_ATTR { lanes.weight.hi[lane] += weight[i]; });
  }
}

void Enter(const Strip& __restrict strip, bool counts, int64_t columns, int64_t* __restrict words) {
  const int size = strip.size;
  Row<int64_t> places;
  Row<int64_t> amounts;
  for (int i = 0; i < size; ++i) {
    const Ledger::Entry entry = Ledger::EntryOf(static_cast<float>(strip.value[i]));
    places[i] = entry.row * columns + std::max(strip.group[i], 0);
    amounts[i] = strip.group[i] >= 0 ? entry.amount : 0;
  }
#pragma GCC unroll 4
  for (int i = 0; i < size; ++i) words[places[i]] += amounts[i];
  for (int i = 0; counts && i < size; ++i) {
    words[Ledger::kCountRow * columns + std::max(strip.group[i], 0)] +=
        static_cast<int>(strip.group[i] >= 0) & static_cast<int>(strip.weight[i] != 0);
  }
}

void AddKeys(const Strip& __restrict strip, bool along, FloatKey<uint64_t> key,
             KeyLanes& __restrict lanes) {
  InLanes(strip.size, along, [&](int i, int lane) HWY_ATTR {
    const uint64_t present = strip.weight[i] != 0 ? 1 : 0;
    lanes.key[lane] = std::max(lanes.key[lane], key(ToWord(strip.value[i])) & -present);
    lanes.filled[lane] |= present;
  });
}

}  // namespace

StripLoops LoopsOfStrips() { return {Fill, FillGroups, AddSums, Enter, AddKeys}; }

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace tensorreduce::cpu {

HWY_EXPORT(LoopsOfStrips);

StripLoops StripLoops::Best() { return HWY_DYNAMIC_DISPATCH(LoopsOfStrips)(); }

}  // namespace tensorreduce::cpu

#endif  // HWY_ONCE
