// A *strip* is what the loader would take of some elements along one dim, made in vectors and held
// as float64s in the cache. Sums and extremes stay in vectors from there on.

#ifndef TENSORREDUCE_KERNELS_CPU_OPERANDS_STRIP_H_
#define TENSORREDUCE_KERNELS_CPU_OPERANDS_STRIP_H_

#include <array>
#include <cstdint>

#include "kernels/operands/plan.h"
#include "kernels/ops/order_key.h"

namespace tensorreduce::cpu {

template <typename T>
struct alignas(64) Row : std::array<T, kStrip> {};

// The elements at + i * stride, for i < size.
struct Line {
  Offsets at;
  Offsets stride;
  int size;
  // Where a later line starts, to prefetch.
  Offsets later;
};

// An element that takes no part has zeros throughout.
struct Strip {
  Strip() { weight.fill(1); }

  int size = 0;
  Row<double> value;
  // With `minus`: what rounding took from the value.
  Row<double> rest;
  Row<double> weight;
  Row<int32_t> group;
};

// The lanes that the elements of one output take turns in. Those across outputs have one each.
inline constexpr int kLanesAlong = 32;

// An Estimate in each lane. One that met a NaN or an infinity is not bounded.
struct EstimateLanes {
  Row<double> hi, lo, slack;
};

struct SumLanes {
  bool weighted;
  bool subtracts;
  bool mean;
  // A product may need more bits than a float64 has.
  bool long_products;
  // Rounding errors are only bounded, and not kept. That settles nearly every float32.
  bool rough;
  EstimateLanes sum, weight;
};

struct KeyLanes {
  Row<uint64_t> key, filled;
};

struct StripLoops {
  static StripLoops Best();

  // False if only the loader can take some element: one that is wrong, or beyond a float64. The
  // strip is empty if the whole line is masked. `exact` asks for the rests.
  bool (*fill)(const Loader& loader, const Line& line, bool exact, Strip& strip);
  // Those of the labels alone, with -1 for none. False if one is too large.
  bool (*fill_groups)(const Loader& loader, const Line& line, Strip& strip);
  void (*add_sums)(const Strip& strip, bool along, SumLanes& lanes);
  // Adds float32s to one copy of a ledger, from the column of group 0 on.
  void (*enter)(const Strip& strip, bool counts, int64_t columns, int64_t* words);
  void (*add_keys)(const Strip& strip, bool along, FloatKey<uint64_t> key, KeyLanes& lanes);
};

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_OPERANDS_STRIP_H_
