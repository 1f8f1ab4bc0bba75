// The files in testdata/ were written by the first release of the format, from the rows {1, -2, 3}
// and {4, 5, -6} reduced over dim 1. They are never rewritten: a new version adds its own.

#include "kernels/state/state_format.h"

#include <cmath>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/jobs/merge_job.h"
#include "tensor/scalar.h"

namespace tensorreduce {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

std::string Golden(const std::string& name, int version = 1) {
  std::ifstream file(absl::StrFormat("kernels/state/testdata/%s.v%d.state", name, version),
                     std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<double> Merge(const std::vector<std::string>& states) {
  MergeJob job(std::nullopt, Wanted{});
  for (const std::string& state : states) EXPECT_EQ(job.Add(absl::Cord(state)), absl::OkStatus());
  Tensor output = std::move(job).Finish().value().output.value();
  const DType dtype = output.view.dtype();
  const char* const data = output.data.Flatten().data();
  std::vector<double> values;
  output.view.ForEachOffset([&](int64_t i) {
    values.push_back(Scalar::Load(dtype, data + i * SizeOf(dtype)).ToDouble());
  });
  return values;
}

struct Case {
  std::string name;
  std::vector<double> alone;
  // Merged with itself.
  std::vector<double> twice;
  int version = 1;
};

class GoldenStateTest : public testing::TestWithParam<Case> {};

TEST_P(GoldenStateTest, FinishesAndMerges) {
  const Case& golden = GetParam();
  const std::string state = Golden(golden.name, golden.version);
  EXPECT_THAT(Merge({state}), Pointwise(DoubleNear(1e-12), golden.alone));
  EXPECT_THAT(Merge({state, state}), Pointwise(DoubleNear(1e-12), golden.twice));
}

TEST_P(GoldenStateTest, IsWrittenAgainAsVersion2) {
  const std::string state = Golden(GetParam().name, GetParam().version);
  const absl::Cord written = EncodeState(DecodeState(absl::Cord(state), "state").value());
  EXPECT_EQ(written[4], 2);
  EXPECT_EQ(EncodeState(DecodeState(written, "state").value()), written);
  EXPECT_THAT(Merge({std::string(written), state}), Pointwise(DoubleNear(1e-12), GetParam().twice));
}

double LogSumExp(double a, double b, double c, double times) {
  return std::log(times * (std::exp(a) + std::exp(b) + std::exp(c)));
}

INSTANTIATE_TEST_SUITE_P(
    EveryKind, GoldenStateTest,
    testing::Values(
        Case{"sum_int32", {2, 3}, {4, 6}}, Case{"sum_float64", {2, 3}, {4, 6}},
        Case{"mean_float64", {2.0 / 3, 1}, {2.0 / 3, 1}},
        Case{"prod_int32", {-6, -120}, {36, 14400}}, Case{"prod_float64", {-6, -120}, {36, 14400}},
        Case{"min_int32", {-2, -6}, {-2, -6}}, Case{"absmax_float64", {3, 6}, {3, 6}},
        Case{"bitxor_int32", {-4, -5}, {0, 0}}, Case{"all_int32", {1, 1}, {1, 1}},
        Case{"count_float64", {3, 3}, {6, 6}},
        // With correction 1.
        Case{"var_float64", {19.0 / 3, 37}, {76.0 / 15, 29.6}},
        Case{"l2norm_float64", {std::sqrt(14), std::sqrt(77)}, {std::sqrt(28), std::sqrt(154)}},
        Case{"logsumexp_float64",
             {LogSumExp(1, -2, 3, 1), LogSumExp(4, 5, -6, 1)},
             {LogSumExp(1, -2, 3, 2), LogSumExp(4, 5, -6, 2)}},
        // With last_index.
        Case{"argmax_float64", {2, 1}, {5, 4}},
        // Placed at (0, 10) in (2, 20).
        Case{"argmin_int32", {11, 12}, {11, 12}},
        // Of no columns.
        Case{"empty_prod_float64", {1, 1}, {1, 1}}),
    [](const auto& info) { return info.param.name; });

INSTANTIATE_TEST_SUITE_P(
    NewInVersion2, GoldenStateTest,
    testing::Values(
        Case{"sum_int32", {2, 3}, {4, 6}, 2}, Case{"prod_int32", {-6, -120}, {36, 14400}, 2},
        // With 2^500 and 2^-500 in each row, and `post` log.
        Case{"spilled_sum_float64",
             {500 * std::log(2), 500 * std::log(2)},
             {501 * std::log(2), 501 * std::log(2)},
             2},
        // With the weight 0.1, and with a NaN in each row.
        Case{"mean_float64", {2.0 / 3, 1}, {2.0 / 3, 1}, 2},
        Case{"skipping_mean_float64", {2.0 / 3, 1}, {2.0 / 3, 1}, 2},
        Case{"topk_int32", {3, 1, 5, 4}, {3, 3, 5, 5}, 2},
        // With the edges -6, 0 and 6.
        Case{"histogram_float64", {1, 2, 1, 2}, {2, 4, 2, 4}, 2},
        // Sketches: the median, and the quantiles 0, 0.5 and 1 of 3,000 times the first row.
        Case{"codes_float64", {1, 4}, {1, 4}, 2}, Case{"counts_float64", {-2, 1, 3}, {-2, 1, 3}, 2},
        // Of the odd elements; with the weights 1, 0, 3; by 1, 0, 1; with the weights 0.5, 1, 2.
        Case{"masked_max_int32", {3, 5}, {3, 5}, 2},
        Case{"weighted_mean_float64", {2.5, -3.5}, {2.5, -3.5}, 2},
        Case{"grouped_sum_float64", {-2, 5, 4, -2}, {-4, 10, 8, -4}, 2},
        Case{"weighted_histogram_float64", {1, 2.5, 2, 1.5}, {2, 5, 4, 3}, 2}),
    [](const auto& info) { return info.param.name; });

// Changes some bytes and mends the checksum.
std::string Forged(std::string bytes, size_t at, const std::string& value) {
  bytes.resize(bytes.size() - 4);
  bytes.replace(at, value.size(), value);
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  bytes.append(reinterpret_cast<const char*>(&checksum), 4);
  return bytes;
}
absl::Status DecodeForged(const std::string& name, size_t at, char value) {
  return DecodeState(absl::Cord(Forged(Golden(name), at, {value})), "state").status();
}

// The first sum of the golden state, times 2^1280.
std::string BeyondFloat64() { return Forged(Golden("sum_float64"), 48 + 17, {5}); }

TEST(StateFormatTest, ASumOfVersion1BeyondFloat64Spills) {
  const std::string spilled(EncodeState(DecodeState(absl::Cord(BeyondFloat64()), "state").value()));
  // One term in one block: 2 at place 40 of slot 0.
  EXPECT_EQ(spilled.substr(48 + 32, 12), std::string("\1\0\0\0\0\0\x28\0\2\0\0\0", 12));
  const std::string negated = Forged(BeyondFloat64(), 48 + 7, {'\xc0'});
  EXPECT_THAT(Merge({spilled, Golden("sum_float64"), negated}), testing::ElementsAre(2, 9));

  for (const auto& [at, value] : {std::pair{80, 2}, {80, 0}, {84, 2}, {86, kMaxPlace + 1}}) {
    const absl::Cord damaged(Forged(spilled, at, {static_cast<char>(value)}));
    EXPECT_THAT(DecodeState(damaged, "state").status().message(), HasSubstr("damaged")) << at;
  }
}

TEST(StateFormatTest, NamesAVersionThatItDoesNotKnow) {
  EXPECT_THAT(DecodeForged("sum_int32", 4, 3).message(), HasSubstr("format version 3"));
}

TEST(StateFormatTest, RefusesNonsenseBehindAGoodChecksum) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_EQ(DecodeForged("sum_int32", 6, 99).code(), kInvalid) << "op";
  EXPECT_EQ(DecodeForged("sum_int32", 10, 100).code(), kInvalid) << "rank";
  EXPECT_EQ(DecodeForged("sum_int32", 11, 0).code(), kInvalid) << "cell size";
  EXPECT_EQ(DecodeForged("sum_int32", 14, 1).code(), kInvalid) << "dims";
  EXPECT_EQ(DecodeForged("sum_int32", 47, 0x70).code(), kInvalid) << "shape";
  EXPECT_EQ(DecodeForged("sum_float64", 48 + 23, 0x70).code(), kInvalid) << "exponent";
  EXPECT_TRUE(DecodeForged("sum_int32", 48, 7).ok()) << "a value";
}

}  // namespace
}  // namespace tensorreduce
