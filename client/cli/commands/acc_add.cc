// reducectl acc add

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/inputs.h"
#include "client/cli/operand_files.h"
#include "client/cli/rendering/table.h"
#include "client/cli/rendering/text.h"
#include "tensor/status_macros.h"
#include "xxhash.h"

namespace tensorreduce::cli {
namespace {

// Hosts in different networks may share a name.
std::string ThisHost() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  std::string machine;
  std::ifstream("/etc/machine-id") >> machine;
  return absl::StrCat(name.data(), " ", machine);
}

// The same for the same command on this host, for as long as its input is unchanged. Empty for a
// pipe, which has nothing to be known by.
std::string IdOfCommand(const Command& command, const std::vector<Input>& inputs,
                        const std::vector<std::string>& of_operands) {
  if (std::ranges::any_of(inputs, &std::string::empty, &Input::version) ||
      std::ranges::any_of(of_operands, &std::string::empty)) {
    return "";
  }
  std::string facts;
  const auto add = [&facts](const auto&... values) {
    const auto one = [&](const absl::AlphaNum& text) {
      absl::StrAppend(&facts, text.size(), ":", text.Piece());
    };
    (one(values), ...);
  };
  add(ThisHost(), absl::StrFormat("%a", command.weight.value_or(1)), command.view,
      command.placement.value_or(v1::Placement()).SerializeAsString(), command.offset.value_or(0));
  for (const auto& [option, value] : command.text_options) add(option, value);
  for (const Input& input : inputs) {
    add(input.name, input.version);
    if (input.view.ok()) add(Name(input.view->dtype()), ShapeToString(input.view->shape()));
  }
  for (const std::string& version : of_operands) add(version);
  const XXH128_hash_t hash = XXH3_128bits(facts.data(), facts.size());
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

void NoteIfClosed(const Client& client, const v1::ContributeRequest& request,
                  const v1::ContributeResponse& response, Session& session) {
  v1::GetAccumulatorRequest look;
  look.set_name(request.name());
  const absl::StatusOr<v1::Accumulator> open = client.GetAccumulator(look);
  if (!open.ok() || open->generation() == response.generation()) return;
  session.Note(
      absl::StrCat("it counted in the round that has closed; to count it in the open one "
                   "too, give --generation ",
                   open->generation()));
}

absl::Status CheckGroups(const Command& command) {
  if (command.by.empty() || command.groups > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "acc add needs --groups with --by, as contributions must agree");
}

absl::Status Add(const Command& command, Session& session) {
  v1::ContributeRequest request;
  request.set_name(AccumulatorName(command.names.front()));
  request.set_generation(command.generation);
  if (command.weight) request.set_weight(*command.weight);
  TR_ASSIGN_OR_RETURN(const std::vector<Input> inputs, OpenInputs(command, session));
  TR_ASSIGN_OR_RETURN(const OperandFiles operands, OperandFiles::Open(command, session));
  const std::string id =
      command.id.empty() ? IdOfCommand(command, inputs, operands.versions()) : command.id;
  request.set_contribution_id(id.empty() ? NewContributionId() : id);
  if (command.id.empty() && command.generation.empty())
    request.set_replay(v1::ContributeRequest::REPLAY_DUPLICATE);
  for (const Input& input : inputs) {
    v1::ContributeRequest::Part& part = *request.add_parts();
    part.set_key(input.name);
    TR_ASSIGN_OR_RETURN(*part.mutable_input(), input.Load());
    if (command.placement) *part.mutable_placement() = *command.placement;
    if (command.has_operands()) {
      TR_ASSIGN_OR_RETURN(*part.mutable_operands(), operands.For(input.name, part.input()));
    }
  }

  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  TR_ASSIGN_OR_RETURN(const v1::ContributeResponse response,
                      client.Contribute(request, session.Watched()));
  // A random id can only have been counted by an earlier attempt of this call.
  const bool duplicate = response.duplicate() && !id.empty();
  if (duplicate && command.generation.empty()) NoteIfClosed(client, request, response, session);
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
          "It counts once, even if the connection breaks or the server restarts. Running it again "
          "on this host with the unchanged file is a duplicate, even just after a reset; that is "
          "reported, and is a success. To count the file again, give a new --id, or in a new round "
          "its --generation.",
      .required = "--server",
      .options = kInputOptions + kOperandOptions +
                 "--id --generation --weight --origin --full-shape --json",
      .examples = {"acc add avg model.safetensors --id worker-3 --server 127.0.0.1:50051",
                   "acc add avg model.npz --weight 600 --server 127.0.0.1:50051"},
      .check = CheckGroups,
      .run = Add,
  };
}

}  // namespace tensorreduce::cli
