#include "proto/convert.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

v1::Tensor Values(v1::DataType dtype, const std::vector<double>& values) {
  v1::Tensor message;
  message.set_dtype(dtype);
  message.add_shape(values.size());
  message.mutable_values()->Assign(values.begin(), values.end());
  return message;
}

std::string Refusal(const v1::Tensor& message) {
  const absl::Status status = FromProto(message, "input").status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  return std::string(status.message());
}

Tensor Bytes(const Extents& shape, const Extents& strides, int64_t offset) {
  return {View::Create(DType::kUint8, shape, strides, offset, 6).value(),
          absl::Cord("\1\2\3\4\5\6")};
}

TEST(ConvertTest, DTypesHaveTheirNumbersOnTheWire) {
  EXPECT_EQ(v1::DataType_descriptor()->value_count(), kAllDTypes.size() + 1);
  for (const DType dtype : kAllDTypes) {
    EXPECT_EQ(v1::DataType_Name(ToProto(dtype)), "DATA_TYPE_" + absl::AsciiStrToUpper(Name(dtype)));
    EXPECT_EQ(FromProto(ToProto(dtype), "dtype").value(), dtype);
  }
}

TEST(ConvertTest, ABadDTypeNamesTheValidOnes) {
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_UNSPECIFIED, {1})),
              StartsWith("input.dtype is unset; it must be one of DATA_TYPE_BOOL, "));
  EXPECT_THAT(Refusal(Values(static_cast<v1::DataType>(257), {1})),
              StartsWith("input.dtype is 257;"));
}

TEST(ConvertTest, ValuesAreRoundedToAFloatDType) {
  const Tensor tensor = FromProto(Values(v1::DATA_TYPE_FLOAT16, {2049, 1e300}), "input").value();
  EXPECT_THAT(ToProtoValues(tensor).value().values(), ElementsAre(2048, INFINITY));
}

TEST(ConvertTest, ValuesMustFitAnIntegerDType) {
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_INT8, {1, 128})), StartsWith("input.values[1] is 128"));
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_INT32, {0.5})), StartsWith("input.values[0] is 0.5"));
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_UINT8, {-1})), HasSubstr("uint8"));
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_BOOL, {2})), HasSubstr("bool"));
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_INT64, {NAN})), HasSubstr("nan"));
}

TEST(ConvertTest, IntegerValuesStopAtTwoToThe53) {
  const Tensor edge = FromProto(Values(v1::DATA_TYPE_INT64, {0x1p53, -0x1p53}), "input").value();
  EXPECT_THAT(ToProtoValues(edge).value().values(), ElementsAre(0x1p53, -0x1p53));
  EXPECT_THAT(Refusal(Values(v1::DATA_TYPE_INT64, {-0x1p53 - 2})),
              AllOf(HasSubstr("2^53"), HasSubstr("`data`")));

  const int64_t beyond = (int64_t{1} << 53) + 1;
  const absl::Cord bytes(std::string_view(reinterpret_cast<const char*>(&beyond), sizeof beyond));
  const absl::Status status = ToProtoValues({View::Dense(DType::kInt64, {}), bytes}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kOutOfRange);
  EXPECT_THAT(status.message(), AllOf(HasSubstr("9007199254740993"), HasSubstr("`data`")));
}

TEST(ConvertTest, ValuesExcludeData) {
  v1::Tensor message = Values(v1::DATA_TYPE_UINT8, {1});
  message.set_data("");
  EXPECT_THAT(Refusal(message), HasSubstr("both"));
}

TEST(ConvertTest, AViewErrorStartsWithItsPath) {
  v1::Tensor message = Values(v1::DATA_TYPE_FLOAT32, {1, 2});
  message.add_strides(2);
  EXPECT_THAT(Refusal(message), StartsWith("input.shape (2,) with strides (2,)"));
}

TEST(ConvertTest, ARowMajorViewTravelsWithoutStrides) {
  const v1::Tensor message = ToProto(Bytes({2, 1, 2}, {2, 9, 1}, 0));
  EXPECT_THAT(message.strides(), IsEmpty());
  EXPECT_EQ(message.data(), "\1\2\3\4");
}

TEST(ConvertTest, EveryKindOfViewSurvivesTheRoundTrip) {
  const auto round_trip = [](const Tensor& tensor) {
    return ToProtoValues(FromProto(ToProto(tensor), "input").value()).value().values();
  };
  EXPECT_THAT(round_trip(Bytes({2, 2}, {-1, 3}, 1)), ElementsAre(2, 5, 1, 4));
  EXPECT_THAT(round_trip(Bytes({3}, {0}, 0)), ElementsAre(1, 1, 1));
  EXPECT_THAT(round_trip(Bytes({}, {}, 5)), ElementsAre(6));
  EXPECT_THAT(round_trip(Bytes({0, 2}, {7, 7}, 9)), IsEmpty());
}

}  // namespace
}  // namespace tensorreduce
