// What reductions, scans and merges share: making the calls, and delivering their results.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_COMPUTATION_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_COMPUTATION_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/session.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

// A response, less the output that went to the call's sink.
struct Reply {
  v1::State state = {};
  v1::Execution execution = {};
  v1::Tensor second_output = {};
};

// Makes one call for each of the command's inputs. Nothing is printed or written unless all
// succeed.
absl::Status ComputeEach(
    const Command& command, Session& session,
    absl::FunctionRef<absl::StatusOr<Reply>(const Client&, const std::string& name,
                                            const v1::Tensor&, const CallOptions&)>
        call);

// Makes one call that has no input tensor.
absl::Status ComputeOnce(
    const Command& command, Session& session,
    absl::FunctionRef<absl::StatusOr<Reply>(const Client&, const CallOptions&)> call);

absl::StatusOr<v1::State> ReadState(const std::string& path);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_COMPUTATION_H_
