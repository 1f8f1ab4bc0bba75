#include "proto/schema.h"

#include "gmock/gmock.h"
#include "google/protobuf/unknown_field_set.h"
#include "gtest/gtest.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

using ::testing::HasSubstr;

void ExpectRefused(const google::protobuf::Message& message, const char* text) {
  const absl::Status status = CheckKnownFields(message);
  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented);
  EXPECT_THAT(status.message(), HasSubstr(text));
}

TEST(SchemaTest, KnownFieldsPass) {
  v1::ReduceRequest request;
  request.mutable_input()->add_shape(3);
  request.mutable_state()->set_data("abc");
  EXPECT_EQ(CheckKnownFields(request), absl::OkStatus());
}

TEST(SchemaTest, FindsAnUnknownFieldAtTheTop) {
  v1::ScanRequest request;
  request.mutable_unknown_fields()->AddVarint(99, 1);
  ExpectRefused(request, "ScanRequest has field number 99");
}

TEST(SchemaTest, FindsAnUnknownFieldInAOneof) {
  v1::ReduceRequest request;
  request.mutable_accumulator()->mutable_unknown_fields()->AddLengthDelimited(7, "name");
  ExpectRefused(request, "ReduceRequest.accumulator has field number 7");
}

TEST(SchemaTest, FindsAnUnknownFieldInARepeatedMessage) {
  v1::MergeRequest request;
  request.add_states();
  request.add_states()->mutable_unknown_fields()->AddFixed32(2, 0);
  ExpectRefused(request, "MergeRequest.states[1] has field number 2");
}

}  // namespace
}  // namespace tensorreduce
