// Reducers that convert each element to float32 or float64, apply `pre`, and hand it to another.

#ifndef TENSORREDUCE_KERNELS_OPS_CONVERTED_H_
#define TENSORREDUCE_KERNELS_OPS_CONVERTED_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "kernels/ops/function.h"
#include "kernels/ops/reducer.h"

namespace tensorreduce {

// An element of any width, as the word of a uint64.
TR_HOST_DEVICE uint64_t LoadAny(const std::byte* buffer, int64_t offset, int element_bytes) {
  switch (element_bytes) {
    case 1:
      return uint64_t{reinterpret_cast<const uint8_t*>(buffer)[offset]} << 56;
    case 2:
      return uint64_t{reinterpret_cast<const uint16_t*>(buffer)[offset]} << 48;
    case 4:
      return uint64_t{reinterpret_cast<const uint32_t*>(buffer)[offset]} << 32;
    default:
      return reinterpret_cast<const uint64_t*>(buffer)[offset];
  }
}

template <typename Real, int N>
struct Mapped {
  Run<Real, N> run;
  // With kBounds: how far their sum may be from that of squares with no limit of range.
  Real slack;
};

// Outlined, so that a kernel holds one copy of the functions however far it is unrolled.
template <typename Real, bool kBounds = false, typename Raw, int N>
TR_HOST_DEVICE_OUTLINED Mapped<Real, N> ConvertRun(Run<Raw, N> run, DType dtype, Function pre) {
  Real values[N] = {};
  VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
    if constexpr (sizeof(Raw) == 8 || (kIsFloat<T> && sizeof(T) == sizeof(Raw))) {
      TR_UNROLL
      for (int i = 0; i < N; ++i) {
        const auto word = run.words[i] >> 8 * (sizeof(WordOf<Raw>) - sizeof(WordOf<T>));
        values[i] = static_cast<Real>(ValueOf(FromWord<T>(static_cast<WordOf<T>>(word))));
      }
    }
  });
  Mapped<Real, N> mapped = {};
  if (kBounds && pre == Function::kSquare) {
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      const Real x = std::exchange(values[i], values[i] * values[i]);
      if (values[i] <= std::numeric_limits<Real>::min() && x != 0) [[unlikely]] {
        mapped.slack += std::numeric_limits<Real>::denorm_min();
      } else if (values[i] == INFINITY && std::isfinite(x)) [[unlikely]] {
        mapped.slack = std::exchange(values[i], 0);
      }
    }
  } else {
    Apply(pre, values);
  }
  TR_UNROLL
  for (int i = 0; i < N; ++i) mapped.run.words[i] = ToWord(values[i]);
  return mapped;
}

// Reads floats as wide as Raw, and gives them to Inner as Real.
template <typename Inner, typename Real, typename Raw>
class Converted : public Inner {
 public:
  using Element = Raw;
  static constexpr bool kScans = false;

  explicit Converted(const ReducerSpec& spec)
      : Inner(MappedSpec(spec)), dtype_(spec.dtype), pre_(spec.pre) {}

  static ReducerSpec MappedSpec(ReducerSpec spec) {
    spec.dtype = spec.mapped_dtype();
    return spec;
  }

  template <int N>
  TR_HOST_DEVICE void Fold(typename Inner::Partial& partial, const Run<Raw, N>& run,
                           Position at) const {
    const Mapped<Real, N> mapped = ConvertRun<Real, Inner::kDoubts>(run, dtype_, pre_);
    Inner::Fold(partial, std::bit_cast<Run<typename Inner::Element, N>>(mapped.run), at);
    if constexpr (Inner::kDoubts) {
      if (mapped.slack != 0) [[unlikely]]
        Inner::Loosen(partial, mapped.slack);
    }
  }

 private:
  DType dtype_;
  Function pre_;
};

// Reads any dtype, one element at a time.
template <typename Inner, typename Real>
class ConvertedAny : public Converted<Inner, Real, uint64_t> {
 public:
  static constexpr bool kVectorized = false;
  static constexpr bool kScans = Inner::kScans && sizeof(Real) == 8;

  explicit ConvertedAny(const ReducerSpec& spec)
      : Converted<Inner, Real, uint64_t>(spec), element_bytes_(SizeOf(spec.dtype)) {}

  TR_HOST_DEVICE uint64_t Load(const std::byte* buffer, int64_t offset) const {
    return LoadAny(buffer, offset, element_bytes_);
  }

 private:
  int element_bytes_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_CONVERTED_H_
