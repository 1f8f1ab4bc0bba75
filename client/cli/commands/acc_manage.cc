// reducectl acc create, acc ls and acc rm

#include <string>
#include <vector>

#include "client/cli/commands/resources.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/inputs.h"
#include "client/cli/options/option_rules.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::Status ReadLike(const std::string& file, Session& session, v1::Accumulator& accumulator) {
  TR_ASSIGN_OR_RETURN(const std::vector<Input> inputs, OpenInputs({.files = {file}}, session));
  for (const Input& input : inputs) {
    TR_ASSIGN_OR_RETURN(const View view, input.view);
    v1::Accumulator::Expected& expected = *accumulator.add_like();
    expected.set_key(input.name);
    expected.set_dtype(ToProto(view.dtype()));
    expected.mutable_shape()->Assign(view.shape().begin(), view.shape().end());
  }
  return absl::OkStatus();
}

absl::Status Create(const Command& command, Session& session) {
  v1::CreateAccumulatorRequest request;
  request.set_accumulator_id(ResourceId(command.names.front()));
  v1::Accumulator& asked = *request.mutable_accumulator();
  if (command.ops.size() == 1) {
    *asked.mutable_reduction() = command.reduction;
  } else {
    for (const v1::Op op : command.ops) {
      v1::Accumulator::NamedReduction& named = *asked.add_reductions();
      named.set_name(NameOf(OpNames(), op));
      *named.mutable_reduction() = ReductionFor(op, command.reduction);
    }
  }
  asked.set_allow_non_finite(command.allow_non_finite);
  asked.set_keep_contributions(command.keep_contributions);
  if (command.clip_norm) asked.set_clip_norm(*command.clip_norm);
  if (command.ttl) *asked.mutable_ttl() = ToDuration(*command.ttl);
  if (!command.like.empty()) TR_RETURN_IF_ERROR(ReadLike(command.like, session, asked));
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
          "none` keeps them, as when averaging models, and is the default with --like. A median, "
          "a quantile or a trimmed_mean is then taken across the contributions. Several ops share "
          "each upload, and their results are named OP.TENSOR.",
      .required = "--op --server",
      .options = kFinishingOptions +
                 "--dim --like --clip-norm --keep-contributions --ttl --allow-non-finite --json",
      .examples =
          {"acc create avg --op mean --dim none --server 127.0.0.1:50051",
           "acc create robust --op median --like model.safetensors --server 127.0.0.1:50051",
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
