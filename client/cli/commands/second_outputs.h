// The indices of a top-k and the edges of a histogram, which go with their results.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_SECOND_OUTPUTS_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_SECOND_OUTPUTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/session.h"
#include "tensor/io/member.h"

namespace tensorreduce::cli {

// Each result, followed by its second output if it has one: "values" and "indices", or "counts" and
// "edges". Histograms that it draws as bars are left out, and so is the second output for a format
// that holds one tensor.
absl::StatusOr<std::vector<NamedTensor>> WithSecondOutputs(const Command& command,
                                                           std::vector<NamedTensor> results,
                                                           const std::vector<v1::Tensor>& seconds,
                                                           Session& session);

// For that last case.
std::string LeftOutNote(const v1::Tensor& second);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_SECOND_OUTPUTS_H_
