// reducectl acc create, acc ls and acc rm

#include <string>
#include <vector>

#include "client/cli/commands/resources.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/rendering/text.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::Status Create(const Command& command, Session& session) {
  v1::CreateAccumulatorRequest request;
  request.set_accumulator_id(ResourceId(command.names.front()));
  *request.mutable_accumulator()->mutable_reduction() = command.reduction;
  request.mutable_accumulator()->set_allow_non_finite(command.allow_non_finite);
  if (command.ttl) *request.mutable_accumulator()->mutable_ttl() = ToTtl(*command.ttl);
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  TR_ASSIGN_OR_RETURN(const v1::Accumulator created, client.CreateAccumulator(request));
  if (command.json) session.out() << RenderRecord(DescribeAll({created}), TableFormat::kJson);
  return absl::OkStatus();
}

absl::Status List(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  std::vector<v1::Accumulator> accumulators;
  if (command.names.empty()) {
    TR_ASSIGN_OR_RETURN(accumulators, client.ListAllAccumulators());
  } else {
    v1::GetAccumulatorRequest request;
    request.set_name(AccumulatorName(command.names.front()));
    TR_ASSIGN_OR_RETURN(accumulators.emplace_back(), client.GetAccumulator(request));
  }
  const size_t damaged = std::erase_if(accumulators, [&](const v1::Accumulator& accumulator) {
    if (accumulator.has_error()) session.Note(accumulator.error().message());
    return accumulator.has_error();
  });
  session.out() << Render(DescribeAll(accumulators), PrintedFormat(command.json, command.csv));
  if (damaged == 0) return absl::OkStatus();
  return absl::DataLossError(Count(static_cast<int64_t>(damaged), "accumulator") +
                             " can't be read");
}

absl::Status Remove(const Command& command, Session& session) {
  return RemoveEach(command, session, [](const Client& client, const std::string& name) {
    v1::DeleteAccumulatorRequest request;
    request.set_name(AccumulatorName(name));
    return client.DeleteAccumulator(request);
  });
}

}  // namespace

Subcommand AccCreateSubcommand() {
  return {
      .name = "acc create",
      .operands = "NAME",
      .summary = "Make an accumulator, for many senders to add to",
      .details =
          "--dim names the dimensions of each contribution to reduce, by default all. `--dim "
          "none` keeps them, as when averaging models.",
      .required = "--op --server",
      .options = kFinishingOptions + "--dim --ttl --allow-non-finite --json",
      .examples = {"acc create avg --op mean --dim none --server 127.0.0.1:50051",
                   "acc create range --op absmax --dim 0 --ttl 1d --server 127.0.0.1:50051"},
      .run = Create,
  };
}

Subcommand AccLsSubcommand() {
  return {
      .name = "acc ls",
      .operands = "[NAME]",
      .summary = "List accumulators",
      .required = "--server",
      .options = kPrintingOptions,
      .examples = {"acc ls --server 127.0.0.1:50051", "acc ls avg --json --server 127.0.0.1:50051"},
      .run = List,
  };
}

Subcommand AccRmSubcommand() {
  return {
      .name = "acc rm",
      .operands = "NAME...",
      .summary = "Remove accumulators, with all that they hold",
      .required = "--server",
      .examples = {"acc rm avg --server 127.0.0.1:50051"},
      .run = Remove,
  };
}

}  // namespace tensorreduce::cli
