#include "server/accumulators/non_finite.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/strings/str_cat.h"

namespace tensorreduce::accumulators {
namespace {

// Without its sign, a float's bits are those of infinity for an infinity, and more for a NaN.
template <typename Bits>
absl::Status CheckBits(const StateHeader& header, const std::byte* elements, int64_t count,
                       Bits infinity) {
  // A fixed length lets the compiler vectorize the loop.
  constexpr int64_t kBlock = 256;
  Bits largest = 0;
  const auto take = [&](int64_t i) {
    Bits bits = 0;
    std::memcpy(&bits, elements + i * sizeof bits, sizeof bits);
    largest = std::max<Bits>(largest, bits & std::numeric_limits<Bits>::max());
  };
  int64_t first = 0;
  for (; first + kBlock <= count; first += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) take(first + i);
  }
  for (; first < count; ++first) take(first);
  if (largest < infinity) return absl::OkStatus();
  return Barred(largest == infinity ? Op::kCountInf : Op::kCountNan, header);
}

}  // namespace

std::vector<Op> BarredCounts(const StateHeader& header) {
  const auto is_one_of = [&](std::initializer_list<Op> ops) {
    return std::ranges::count(ops, header.op) > 0;
  };
  std::vector<Op> counts;
  if (!IsFloat(header.mapped_dtype()) ||
      is_one_of({Op::kCount, Op::kCountNonzero, Op::kCountNan, Op::kCountInf})) {
    return counts;
  }
  if (!header.skip_nan) counts.push_back(Op::kCountNan);
  if (!is_one_of({Op::kMin, Op::kMax, Op::kArgMin, Op::kArgMax, Op::kLogSumExp}))
    counts.push_back(Op::kCountInf);
  return counts;
}

absl::Status Barred(Op count, const StateHeader& header) {
  const bool nan = count == Op::kCountNan;
  return absl::InvalidArgumentError(absl::StrCat(
      "the tensor holds ", nan ? "a NaN" : "an infinity",
      header.pre == Function::kNone ? "" : absl::StrCat(" after ", Name(header.pre)),
      ", which would spoil the ", Name(header.op),
      " for every sender, so none of the contribution counted; an accumulator takes one if it is "
      "created with ",
      nan ? "skip_nan or " : "", "allow_non_finite"));
}

absl::Status CheckFinite(const StateHeader& header, const std::byte* elements, int64_t count) {
  if (header.dtype == DType::kFloat32)
    return CheckBits<int32_t>(header, elements, count, 0x7f80'0000);
  return CheckBits<int16_t>(header, elements, count,
                            header.dtype == DType::kFloat16 ? 0x7c00 : 0x7f80);
}

}  // namespace tensorreduce::accumulators
