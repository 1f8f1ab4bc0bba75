// reducectl merge

#include <string>

#include "client/cli/commands/computation.h"
#include "client/cli/commands/subcommand.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::Status Merge(const Command& command, Session& session) {
  v1::MergeRequest request;
  for (const std::string& path : command.files) {
    TR_ASSIGN_OR_RETURN(*request.add_states(), ReadState(path));
  }
  if (command.reduction.op() != v1::OP_UNSPECIFIED)
    *request.mutable_reduction() = command.reduction;
  request.set_return_state(!command.save_state.empty());
  request.set_omit_output(command.omit_output);

  return ComputeOnce(
      command, session,
      [&](const Client& client, const CallOptions& options) -> absl::StatusOr<Reply> {
        TR_ASSIGN_OR_RETURN(const v1::MergeResponse response, client.Merge(request, options));
        return Reply{.state = response.state(), .second_output = response.second_output()};
      });
}

}  // namespace

Subcommand MergeSubcommand() {
  return {
      .name = "merge",
      .operands = "STATE...",
      .summary = "Combine states that --save-state wrote",
      .details =
          "They join in the order given, and finish as the first one's command did, or as --op "
          "says.",
      .options = kFinishingOptions + kOutputOptions + kStateOptions + "--op",
      .examples = {"merge a.state b.state --op std",
                   "merge *.state --save-state all.state --omit-output"},
      .run = Merge,
  };
}

}  // namespace tensorreduce::cli
