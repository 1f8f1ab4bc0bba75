// Builds input tensors. Storage outside a view is poisoned, so that reading it changes the answer.

#ifndef TENSORREDUCE_TESTS_INPUTS_H_
#define TENSORREDUCE_TESTS_INPUTS_H_

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/ops/reduction.h"
#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace tensorreduce::tests {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// SplitMix64, which unlike the standard distributions is the same with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Bits() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  // Both ends included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(Bits() % (high - low + 1));
  }
  double Uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(Bits() >> 11) * 0x1p-53;
  }
  bool Chance(double probability) { return Uniform(0, 1) < probability; }

 private:
  uint64_t state_;
};

// A view without a buffer, and the dims to reduce.
struct Geometry {
  Extents shape;
  // Ascending and not negative. Empty means all.
  std::vector<int> dims;
  // Empty means row-major.
  Extents strides;
  int64_t offset = 0;

  bool reduces(int dim) const;
  // Of the elements behind each output.
  int64_t count() const;
};

// The element at a row-major `position` among the reduced dims, behind a row-major `output`.
using Source = absl::FunctionRef<double(int64_t output, int64_t position)>;

// Values are rounded to a float dtype, and must fit any other. `reduction` picks the poison.
Tensor Generate(DType dtype, const Geometry& geometry, const Reduction& reduction, Source source);

// Data on which the op's result doesn't saturate, however long the reduction: `any` sees few
// non-zeros, a product stays in range. With `skip_nan` there are NaNs, and outputs with no number.
Tensor RandomInput(DType dtype, const Geometry& geometry, const Reduction& reduction,
                   uint64_t seed = 1);

// Row-major.
Tensor Dense(DType dtype, const Extents& shape, std::initializer_list<double> values);
Tensor Vector(DType dtype, std::initializer_list<double> values);
Tensor IntegerVector(DType dtype, std::initializer_list<Int128> values);

// The view of [begin, end) along `dim`.
Tensor Narrow(const Tensor& tensor, int dim, int64_t begin, int64_t end);
// The same bytes in chunks of random sizes, up to `longest`.
Tensor Fragmented(const Tensor& tensor, int64_t longest, uint64_t seed);

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_INPUTS_H_
