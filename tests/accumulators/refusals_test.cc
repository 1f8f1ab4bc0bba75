// Contributions that would spoil a round for every sender.

#include <limits>

#include "gmock/gmock.h"
#include "tensor/testing.h"
#include "tests/accumulators/fixture.h"

namespace tensorreduce::tests {
namespace {

using testing::ElementsAre;

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Refusals : public Accumulators {
 protected:
  // A sound tensor, and under "bad" one with `value` at `at`.
  absl::Status SendValue(double value, DType dtype = DType::kFloat32, int at = 0) {
    std::vector<double> values(300, 1);
    v1::ContributeRequest request = Request(NewContributionId());
    AddPart(request, "sound", DenseTensor(dtype, {300}, values));
    values[at] = value;
    AddPart(request, "bad", DenseTensor(dtype, {300}, values));
    for (auto& part : *request.mutable_parts())
      *part.mutable_placement() = Text<v1::Placement>("origin: 0 full_shape: 300");
    return Send(request).status();
  }

  // Two elements of a matrix, as a row.
  absl::Status SendRow(const std::string& placement) {
    return Send(Request(NewContributionId(),
                        "parts { input { dtype: DATA_TYPE_INT8 shape: [1, 2] values: [1, 9] }" +
                            (placement.empty() ? "" : "placement {" + placement + "}") + "}"))
        .status();
  }
};

TR_SERVICE_SUITE(Refusals);

TEST_P(Refusals, OfNansAndInfinitiesDependOnTheOp) {
  const auto check = [&](const std::string& op, bool takes_nan, bool takes_infinity) {
    SCOPED_TRACE(op);
    Create("op: OP_" + op);
    EXPECT_EQ(SendValue(kNan).ok(), takes_nan);
    EXPECT_EQ(SendValue(-kInfinity).ok(), takes_infinity);
    EXPECT_EQ(Get("")->contribution_count(), int{takes_nan} + int{takes_infinity});
    EXPECT_EQ(SendValue(2), absl::OkStatus());
  };
  for (const char* op :
       {"SUM", "ABSSUM", "PROD", "ABSMAX", "ANY", "ALL", "MEAN", "VAR", "STD", "L2NORM"})
    check(op, false, false);
  for (const char* op : {"MIN", "MAX", "ARGMIN", "ARGMAX", "LOGSUMEXP"}) check(op, false, true);
  for (const char* op : {"COUNT", "COUNT_NONZERO", "COUNT_NAN", "COUNT_INF"}) check(op, true, true);
  check("MEAN skip_nan: true", true, false);
}

TEST_P(Refusals, OfNansAndInfinitiesNameTheKeyInEveryFloatType) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64, DType::kFloat8E5M2}) {
    SCOPED_TRACE(Name(dtype));
    Create("op: OP_SUM elementwise: true");
    for (const int at : {0, 255, 299}) {
      ExpectError(SendValue(-kNan, dtype, at), kInvalid, R"(key "bad": the tensor holds a NaN)");
      ExpectError(SendValue(kInfinity, dtype, at), kInvalid, "holds an infinity");
    }
    ASSERT_EQ(SendValue(-57344, dtype), absl::OkStatus());
    EXPECT_THAT(Result(1), testing::Each(1));
  }
  Create("op: OP_SUM pre: FUNCTION_LOG");
  ExpectError(SendValue(-1, DType::kInt32), kInvalid, "a NaN after log");
}

TEST_P(Refusals, OfNansCanBeTurnedOffForGood) {
  options_.accumulators.state_dir = folder_ / "state";
  ASSERT_EQ(Restart(), absl::OkStatus());
  open_ = TryCreate(
              "accumulator_id: 'a' accumulator { reduction { op: OP_SUM } allow_non_finite: true }")
              .value();
  ASSERT_EQ(Restart(), absl::OkStatus());
  ASSERT_EQ(SendValue(kNan), absl::OkStatus());
  EXPECT_THAT(Result(), ElementsAre(testing::IsNan()));
}

TEST_P(Refusals, OfIndicesWithNoPlacement) {
  for (const char* op : {"op: OP_ARGMIN", "op: OP_ARGMAX dims: 1"}) {
    Create(op);
    ExpectError(SendRow(""), kInvalid, "has no placement");
  }
}

TEST_P(Refusals, OfPlacementsThatMeanOtherOutputsOutlastARestart) {
  options_.accumulators.state_dir = folder_ / "state";
  ASSERT_EQ(Restart(), absl::OkStatus());
  for (const std::string op : {"ARGMAX", "SUM"}) {
    Create("dims: 1 op: OP_" + op);
    if (op == "SUM") {
      ASSERT_EQ(SendRow(""), absl::OkStatus());
    }
    ASSERT_EQ(SendRow("origin: [0, 2] full_shape: [2, 4]"), absl::OkStatus());
    ASSERT_EQ(Restart(), absl::OkStatus());
    ExpectError(SendRow("origin: [1, 0] full_shape: [2, 4]"), kInvalid, "different outputs");
    ExpectError(SendRow("origin: [0, 0] full_shape: [2, 5]"), kInvalid, "placement.full_shape");
    ASSERT_EQ(SendRow("origin: [0, 0] full_shape: [2, 4]"), absl::OkStatus());
    EXPECT_THAT(Result(), ElementsAre(op == "SUM" ? 30 : 1));
  }
}

TEST_P(Refusals, OfPlacementsHoldInMergeAndWithAPrior) {
  const auto reduce = [&](const std::string& placement, const v1::State* prior = nullptr) {
    auto request = Text<v1::ReduceRequest>(
        "input { dtype: DATA_TYPE_INT8 shape: [1, 2] values: [1, 9] } return_state: true "
        "reduction { op: OP_MAX dims: 1 }" +
        placement);
    if (prior != nullptr) *request.mutable_state() = *prior;
    return Call(*stub_, &Stub::Reduce, request);
  };
  const std::string lower = "placement { origin: [1, 0] full_shape: [2, 2] }";
  const v1::State upper = reduce("placement { origin: [0, 0] full_shape: [2, 2] }")->state();
  ExpectError(reduce(lower, &upper), kInvalid, "different outputs");
  v1::MergeRequest merge;
  *merge.add_states() = reduce("")->state();
  *merge.add_states() = reduce("", &upper)->state();
  EXPECT_TRUE(Call(*stub_, &Stub::Merge, merge).ok());
  *merge.add_states() = reduce(lower)->state();
  ExpectError(Call(*stub_, &Stub::Merge, merge), kInvalid, "different outputs");
}

}  // namespace
}  // namespace tensorreduce::tests
