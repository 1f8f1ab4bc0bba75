// reducectl acc add

#include <vector>

#include "client/cli/inputs.h"
#include "client/cli/subcommand.h"
#include "client/cli/table.h"
#include "client/cli/text.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::Status Add(const Command& command, Session& session) {
  v1::ContributeRequest request;
  request.set_name(AccumulatorName(command.names.front()));
  request.set_generation(command.generation);
  request.set_contribution_id(command.id.empty() ? NewContributionId() : command.id);
  if (command.weight) request.set_weight(*command.weight);
  TR_ASSIGN_OR_RETURN(const std::vector<Input> inputs, OpenInputs(command, session));
  for (const Input& input : inputs) {
    v1::ContributeRequest::Part& part = *request.add_parts();
    part.set_key(input.name);
    TR_ASSIGN_OR_RETURN(*part.mutable_input(), input.load());
    if (command.placement) *part.mutable_placement() = *command.placement;
  }

  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  TR_ASSIGN_OR_RETURN(const v1::ContributeResponse response,
                      client.Contribute(request, session.Watched()));
  // An id that was made up here can only have been counted by an earlier attempt of this call.
  const bool duplicate = response.duplicate() && !command.id.empty();
  if (command.json) {
    session.out() << RenderRecord({{"id", "duplicate", "contributions"},
                                   {{Cell::Text(request.contribution_id()), Cell::Bool(duplicate),
                                     Cell::Integer(response.contribution_count())}}},
                                  TableFormat::kJson);
  } else {
    session.out() << (duplicate ? "duplicate, already counted; " : "added; ")
                  << Count(response.contribution_count(), "contribution") << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

Subcommand AccAddSubcommand() {
  return {
      .name = "acc add",
      .operands = "NAME FILE",
      .summary = "Contribute a file's tensors, all or none",
      .details =
          "It counts once, even if the connection breaks or the server restarts meanwhile. To make "
          "the command itself safe to run again, give --id, and --generation if there are rounds. "
          "A "
          "duplicate is reported, and is a success.",
      .required = "--server",
      .options = kInputOptions + "--id --generation --weight --origin --full-shape --json",
      .examples = {"acc add avg model.safetensors --id worker-3 --server 127.0.0.1:50051",
                   "acc add avg model.npz --weight 600 --server 127.0.0.1:50051"},
      .run = Add,
  };
}

}  // namespace tensorreduce::cli
