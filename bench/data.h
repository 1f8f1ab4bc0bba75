// Random input in which each element is a hash of its index. It has no period, and the checker
// recomputes any element instead of keeping a copy of the buffer and missing the cache in it.

#ifndef TENSORREDUCE_BENCH_DATA_H_
#define TENSORREDUCE_BENCH_DATA_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bench/cases.h"
#include "kernels/runtime/backend.h"
#include "tensor/scalar.h"

namespace tensorreduce::bench {

enum class Distribution : uint8_t {
  // Floats in a bell of mean 0.5 and spread 1. Integers over their whole range.
  kGeneral,
  // Within the domain of sqrt, log and reciprocal.
  kPositive,
  // Long products stay in range: floats are 1 or -1, rarely doubled or halved; integers are odd.
  kFactors,
  // Floats from -7 to 7, whole and never 0. Their sums stay far below 2^24, so float32 adds them
  // exactly in any order, and one element that is lost or repeated shows in a sum of any length.
  kWhole,
};

struct DataKind {
  DType dtype;
  Distribution distribution;

  auto operator<=>(const DataKind&) const = default;
};

// The data that a case is timed on.
DataKind DataKindFor(const Case& spec);
// The data of a second, untimed call, for a case whose error bound could hide an element.
std::optional<DataKind> ExactDataKindFor(const Case& spec);

class RandomData {
 public:
  explicit RandomData(DataKind kind);

  Distribution distribution() const { return distribution_; }

  // Elements 0 to `count` - 1 in new memory of `backend`.
  absl::StatusOr<Buffer> Upload(int64_t count, Backend& backend, Lease& lease) const;

  // The values of elements first, first + stride, and so on. Int128 is for integers and bool.
  void Read(int64_t first, int64_t stride, absl::Span<double> values) const;
  void Read(int64_t first, int64_t stride, absl::Span<Int128> values) const;

 private:
  // Sign-extended to 64 bits.
  uint64_t IntegerAt(int64_t index) const;
  template <typename Bits>
  void Write(int64_t first, int64_t count, Bits* elements) const;

  DType dtype_;
  Distribution distribution_;
  // An integer is its hash & keep_ | set_, with the bit sign_ extended.
  uint64_t keep_ = 0;
  uint64_t set_ = 0;
  uint64_t sign_ = 0;
  // A float is one of these, drawn with the middle ones most likely.
  std::vector<double> values_;
  std::vector<uint64_t> encodings_;
};

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_DATA_H_
