// Reducers that convert each element to float32 or float64, apply `pre`, and hand it to another.

#ifndef TENSORREDUCE_KERNELS_OPS_CONVERTED_H_
#define TENSORREDUCE_KERNELS_OPS_CONVERTED_H_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/function.h"
#include "kernels/ops/reducer.h"

namespace tensorreduce {

// Outlined, so that a kernel holds one copy of the functions however far it is unrolled.
template <typename Real, typename Raw, int N>
TR_HOST_DEVICE_OUTLINED Run<Real, N> ConvertRun(Run<Raw, N> run, DType dtype, Function pre) {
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
  Apply(pre, values);
  Run<Real, N> converted;
  TR_UNROLL
  for (int i = 0; i < N; ++i) converted.words[i] = ToWord(values[i]);
  return converted;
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
    const Run<Real, N> converted = ConvertRun<Real>(run, dtype_, pre_);
    Inner::Fold(partial, std::bit_cast<Run<typename Inner::Element, N>>(converted), at);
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
    switch (element_bytes_) {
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

 private:
  int element_bytes_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_CONVERTED_H_
