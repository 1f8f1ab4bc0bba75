#include "proto/status.h"

#include <string>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

TEST(StatusTest, KeepsCodeAndMessageBothWays) {
  const absl::Status status = absl::OutOfRangeError("300 doesn't fit int8");
  const grpc::Status sent = ToGrpc(status);
  EXPECT_EQ(sent.error_code(), grpc::StatusCode::OUT_OF_RANGE);
  EXPECT_EQ(FromGrpc(sent), status);
}

TEST(StatusTest, OkStaysOk) {
  EXPECT_TRUE(ToGrpc(absl::OkStatus()).ok());
  EXPECT_TRUE(FromGrpc(grpc::Status::OK).ok());
}

TEST(StatusTest, ALongMessageKeepsBothEnds) {
  const std::string message =
      ToGrpc(absl::InvalidArgumentError("dims is " + std::string(100000, '0') + "; too many"))
          .error_message();
  EXPECT_LE(message.size(), kMaxStatusMessageBytes);
  EXPECT_TRUE(message.starts_with("dims is 0"));
  EXPECT_TRUE(message.ends_with("0; too many"));
}

}  // namespace
}  // namespace tensorreduce
