#include "proto/status.h"

#include <string>

#include "gtest/gtest.h"
#include "proto/error_reason.h"
#include "tensorreduce/v1/reduce.pb.h"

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

TEST(StatusTest, AReasonAndItsLimitOutlastRewordingAndTheWire) {
  const absl::Status full = OverLimit(absl::ResourceExhaustedError("full"), "max-stored-bytes");
  const absl::Status received = FromGrpc(ToGrpc(Reworded(full, "w: full")));
  EXPECT_EQ(received.message(), "w: full");
  EXPECT_EQ(ReasonOf(received), v1::ERROR_REASON_OVER_LIMIT);
  EXPECT_EQ(LimitOf(received), "max-stored-bytes");
  EXPECT_EQ(ReasonOf(absl::NotFoundError("gone")), v1::ERROR_REASON_UNSPECIFIED);
}

// A length-delimited field of under 128 bytes.
std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>((number << 3) | 2), static_cast<char>(bytes.size())} + bytes;
}

// Spelled out from google/rpc/status.proto and error_details.proto, with none of our messages.
TEST(StatusTest, DetailsHaveTheWireFormOfGoogleRpc) {
  const auto details = [](char code, const std::string& info) {
    return std::string{1 << 3, code} + Field(2, "no") +
           Field(3, Field(1, "type.googleapis.com/google.rpc.ErrorInfo") + Field(2, info));
  };
  EXPECT_EQ(ToGrpc(OverLimit(absl::ResourceExhaustedError("no"), "max-elements")).error_details(),
            details(8, Field(1, "OVER_LIMIT") + Field(2, "tensorreduce") +
                           Field(3, Field(1, "limit") + Field(2, "max-elements"))));
  EXPECT_EQ(ToGrpc(absl::NotFoundError("no")).error_details(),
            details(5, Field(1, "NOT_FOUND") + Field(2, "tensorreduce")));

  for (const std::string& foreign :
       {details(14, Field(1, "BUSY") + Field(2, "a proxy")),
        details(14, Field(1, "NEW") + Field(2, "tensorreduce")), std::string("not a message")}) {
    EXPECT_EQ(FromGrpc({grpc::StatusCode::UNAVAILABLE, "no", foreign}),
              absl::UnavailableError("no"));
  }
}

TEST(StatusTest, TheLongestStatusFitsTheTrailersAndIsCutBetweenCharacters) {
  for (std::string message : {"", "a", "ab"}) {
    for (int i = 0; i < 5000; ++i) message += "€";
    const grpc::Status sent =
        ToGrpc(OverLimit(absl::ResourceExhaustedError(message), "max-accumulator-bytes"));
    constexpr size_t kOtherHeaders = 1024;
    EXPECT_LE(3 * sent.error_message().size() + sent.error_details().size() * 4 / 3 + kOtherHeaders,
              8192);
    EXPECT_EQ(LimitOf(FromGrpc(sent)), "max-accumulator-bytes");
  }
}

}  // namespace
}  // namespace tensorreduce
