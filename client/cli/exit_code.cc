#include "client/cli/exit_code.h"

#include "absl/strings/cord.h"

namespace tensorreduce::cli {
namespace {

constexpr std::string_view kVerdict = "tensorreduce/verdict";

}  // namespace

absl::Status Verdict(std::string_view message) {
  absl::Status status = absl::OutOfRangeError(message);
  status.SetPayload(kVerdict, absl::Cord());
  return status;
}

int ExitCode(const absl::Status& status, bool detailed) {
  if (status.ok()) return 0;
  if (status.GetPayload(kVerdict)) return 3;
  if (!detailed) return 1;
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return 4;
    case absl::StatusCode::kNotFound:
      return 5;
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kFailedPrecondition:
      return 6;
    case absl::StatusCode::kResourceExhausted:
      return 7;
    case absl::StatusCode::kUnavailable:
      return 8;
    case absl::StatusCode::kDeadlineExceeded:
      return 9;
    case absl::StatusCode::kUnauthenticated:
      return 10;
    default:
      return 1;
  }
}

std::string_view DescribeExitCodes() {
  return "0 success, 1 failure, 2 wrong command line, 3 found by --check-finite, --atol or --rtol. "
         "With "
         "--detailed-exit-codes, these replace 1: 4 bad input, 5 not found, 6 conflict, 7 over a "
         "limit, 8 server unreachable, 9 past --timeout, 10 an untrusted server or a refused "
         "token.";
}

}  // namespace tensorreduce::cli
