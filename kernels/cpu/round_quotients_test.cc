#include "kernels/cpu/round_quotients.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "kernels/state/spills.h"

namespace tensorreduce::cpu {
namespace {

constexpr int kCount = 4001;

// Ties of each dtype, their near neighbours, and numbers beyond either end of its range.
std::vector<Pair> SumsFor(double divisor, std::mt19937_64& random) {
  std::vector<Pair> sums(kCount);
  for (Pair& sum : sums) {
    const int bits = std::array{9, 12, 25, 53}[random() % 4];
    const int exponent = random() % 4 == 0 ? static_cast<int>(random() % 320) - 160 : 0;
    const double quotient =
        std::ldexp(static_cast<double>(random() >> (64 - bits)), exponent - bits);
    sum = ExactProduct(random() % 2 == 0 ? quotient : -quotient, divisor);
    sum.lo += sum.hi * 0x1p-80 * (static_cast<int>(random() % 3) - 1);
  }
  return sums;
}

uint64_t ExactBits(Pair pair, double by, DType dtype) {
  HostSum sum;
  HostSum divisor;
  sum.Add(Dyadic::Of(pair.hi));
  sum.Add(Dyadic::Of(pair.lo));
  divisor.Add(Dyadic::Of(by));
  uint64_t bits = 0;
  Scalar::StoreFloat(sum.DivideBy(divisor).ToDouble(/*narrow=*/true), dtype, &bits);
  return bits;
}

TEST(RoundQuotients, SettlesOnlyWhatItRoundsRightlyOnEveryInstructionSet) {
  const int64_t supported = hwy::SupportedTargets();
  const absl::Cleanup restore = [] { hwy::DisableTargets(0); };
  std::mt19937_64 random(1);
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    if ((supported & target) == 0) continue;
    hwy::DisableTargets(~target);
    for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
      for (const Divisor divisor : {Divisor{1, true}, {6, true}, {12345, true}, {0.7, false}}) {
        const std::vector<Pair> sums = SumsFor(divisor.value, random);
        std::vector<std::byte> results(kCount * SizeOf(dtype));
        std::vector<uint16_t> left(kCount);
        left.resize(RoundQuotients(reinterpret_cast<const std::byte*>(sums.data()), kCount, divisor,
                                   dtype, results.data(), left.data()));
        EXPECT_LT(left.size(), kCount / 2);
        for (int i = 0; i < kCount; ++i) {
          if (std::ranges::binary_search(left, i) || sums[i].hi == 0) continue;
          uint64_t bits = 0;
          std::memcpy(&bits, &results[i * SizeOf(dtype)], SizeOf(dtype));
          ASSERT_EQ(bits, ExactBits(sums[i], divisor.value, dtype))
              << hwy::TargetName(target) << " " << Name(dtype) << " " << divisor.value << " " << i;
        }
      }
    }
  }
}

}  // namespace
}  // namespace tensorreduce::cpu
