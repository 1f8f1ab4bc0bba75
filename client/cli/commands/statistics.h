// The statistics of many tensors, each of which is read once.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_STATISTICS_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_STATISTICS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/inputs.h"
#include "client/cli/session.h"
#include "tensor/scalar.h"

namespace tensorreduce::cli {

// Integers are exact, and bools are 0 and 1. An empty tensor has no min, max, mean or std.
struct Statistics {
  std::optional<Scalar> min, max, mean, deviation;
  Scalar absmax = Scalar::Integer(0);
  Scalar norm = Scalar::Float(0);
  int64_t zeros = 0;
  int64_t nans = 0;
  int64_t infinities = 0;
};

// One for each input. A tensor that can't be read has an error that names it, and stops no other,
// but a file that changes stops all. Takes skip_nan and correction from `how`.
absl::StatusOr<std::vector<absl::StatusOr<Statistics>>> Measure(const std::vector<Input>& inputs,
                                                                const v1::Reduction& how,
                                                                Session& session);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_STATISTICS_H_
