// reducectl acc get and acc reset

#include <algorithm>
#include <cmath>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/resources.h"
#include "client/cli/commands/second_outputs.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/rendering/output.h"
#include "client/cli/rendering/spool.h"
#include "client/cli/rendering/text.h"
#include "client/cli/session.h"
#include "tensor/io/json.h"
#include "tensor/io/select.h"
#include "tensor/io/write.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

std::vector<std::string> KeysOf(const v1::Accumulator& accumulator) {
  std::vector<std::string> keys;
  for (const v1::Accumulator::Member& member : accumulator.tensors()) {
    const bool both = !member.reduction_name().empty() && !member.key().empty();
    keys.push_back(absl::StrCat(member.reduction_name(), both ? "." : "", member.key()));
  }
  return keys;
}

// Whether --tensor names one of several ops, whose results then have their tensors' own names.
bool PicksAnOp(const Command& command, const v1::Accumulator& accumulator) {
  return command.tensors.size() == 1 &&
         std::ranges::count(accumulator.reductions(), command.tensors.front(),
                            &v1::Accumulator::NamedReduction::name) > 0;
}

// The positions of the tensors that --tensor picks, if the output can take them.
absl::StatusOr<std::vector<size_t>> Pick(const Command& command,
                                         const v1::Accumulator& accumulator) {
  if (accumulator.tensors().empty()) {
    if (command.output.empty() && command.save_state.empty()) return std::vector<size_t>();
    return absl::FailedPreconditionError(absl::StrCat(
        ResourceId(accumulator.name()), " has no contributions, so there is nothing to write"));
  }
  const std::vector<std::string> keys = KeysOf(accumulator);
  std::vector<size_t> picked;
  if (PicksAnOp(command, accumulator)) {
    for (int i = 0; i < accumulator.tensors_size(); ++i) {
      if (accumulator.tensors(i).reduction_name() == command.tensors.front()) picked.push_back(i);
    }
  } else {
    TR_ASSIGN_OR_RETURN(picked, SelectNames(std::vector<std::string_view>(keys.begin(), keys.end()),
                                            command.tensors));
  }
  TR_RETURN_IF_ERROR(CheckOutput(command, picked.size()));
  std::ranges::sort(picked, NaturallyBefore, [&](size_t i) { return keys[i]; });
  return picked;
}

// `fields` come first, and then those of one tensor or else "tensors".
absl::Status PrintJson(const Command& command, const std::string& fields,
                       const std::vector<NamedTensor>& results, std::ostream& out) {
  if (!ShowsNames(command, results)) {
    TR_ASSIGN_OR_RETURN(absl::Cord object, EncodeTensors("json", {{"", results.front().tensor}}));
    object.RemovePrefix(1);
    out << '{' << fields << ", " << object;
    return absl::OkStatus();
  }
  out << '{' << fields << R"(, "tensors": {)";
  for (const NamedTensor& result : results) {
    TR_ASSIGN_OR_RETURN(absl::Cord object, EncodeTensors("json", {{"", result.tensor}}));
    object.RemoveSuffix(1);
    out << (&result == results.data() ? "" : ", ") << JsonString(result.name) << ": " << object;
  }
  out << "}}\n";
  return absl::OkStatus();
}

std::string ContributorFields(const v1::Accumulator& accumulator) {
  const std::string ids =
      absl::StrJoin(accumulator.contribution_ids(), ", ",
                    [](std::string* out, const std::string& id) { *out += JsonString(id); });
  const bool known = accumulator.has_total_weight() && std::isfinite(accumulator.total_weight());
  return absl::StrFormat(R"(, "ids": [%s], "weight": %s)", ids,
                         known ? std::format("{}", accumulator.total_weight()) : "null");
}

// `next_generation` is empty unless `accumulator` was just closed.
absl::Status Deliver(const Command& command, const v1::Accumulator& accumulator,
                     const std::string& next_generation, Spool& spool, Session& session) {
  TR_ASSIGN_OR_RETURN(const std::vector<size_t> picked, Pick(command, accumulator));
  if (!command.omit_output) {
    TR_ASSIGN_OR_RETURN(const std::vector<NamedTensor> all, spool.Take(KeysOf(accumulator)));
    std::vector<NamedTensor> results;
    results.reserve(picked.size());
    std::vector<v1::Tensor> seconds;
    for (const size_t i : picked) {
      const v1::Accumulator::Member& member = accumulator.tensors(static_cast<int>(i));
      results.push_back(all[i]);
      if (PicksAnOp(command, accumulator)) results.back().name = member.key();
      seconds.push_back(member.second_output());
    }
    TR_ASSIGN_OR_RETURN(results, WithSecondOutputs(command, std::move(results), seconds, session));
    if (command.json) {
      std::string fields =
          absl::StrFormat(R"("name": %s, "generation": %s, "contributions": %d)",
                          JsonString(ResourceId(accumulator.name())),
                          JsonString(accumulator.generation()), accumulator.contribution_count());
      if (!next_generation.empty())
        fields += R"(, "next_generation": )" + JsonString(next_generation);
      fields += ContributorFields(accumulator);
      TR_RETURN_IF_ERROR(PrintJson(command, fields, results, session.out()));
    } else if (!results.empty()) {
      TR_RETURN_IF_ERROR(Print(command, results, session.out()));
    }
    TR_RETURN_IF_ERROR(session.Flush());
    TR_RETURN_IF_ERROR(WriteOutput(command, results, session.out()));
    TR_RETURN_IF_ERROR(session.Flush());
  }
  if (picked.empty()) return absl::OkStatus();
  return SaveState(command, accumulator.tensors(static_cast<int>(picked.front())).state());
}

template <typename Request>
Request ReadingRequest(const Command& command, const std::string& generation) {
  Request request;
  request.set_name(AccumulatorName(command.names.front()));
  request.set_generation(generation);
  request.set_return_output(!command.omit_output);
  request.set_return_state(!command.save_state.empty());
  request.set_return_ids(command.json);
  return request;
}

v1::GetAccumulatorRequest Waiting(const Command& command, v1::GetAccumulatorRequest request) {
  if (!command.wait_for) return request;
  request.set_wait_for(*command.wait_for);
  if (command.timeout) *request.mutable_wait_timeout() = ToDuration(*command.timeout);
  return request;
}

absl::Status Get(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  Spool spool(SpoolDirectory(command));
  TR_ASSIGN_OR_RETURN(
      const v1::Accumulator accumulator,
      client.GetAccumulator(
          Waiting(command, ReadingRequest<v1::GetAccumulatorRequest>(command, command.generation)),
          session.Watched(&spool)));
  TR_RETURN_IF_ERROR(Deliver(command, accumulator, "", spool, session));
  if (!command.json)
    session.Note(absl::StrCat(Count(accumulator.contribution_count(), "contribution"),
                              " in generation ", accumulator.generation()));
  return absl::OkStatus();
}

absl::Status Reset(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  v1::GetAccumulatorRequest look;
  look.set_name(AccumulatorName(command.names.front()));
  look.set_generation(command.generation);
  TR_ASSIGN_OR_RETURN(v1::Accumulator open, client.GetAccumulator(look));
  const bool again = command.generation.empty() && !open.held_generation().empty();
  if (again) {
    look.set_generation(open.held_generation());
    TR_ASSIGN_OR_RETURN(open, client.GetAccumulator(look));
    // An empty round has nothing to deliver, and mustn't make every later -o fail.
    if (open.tensors().empty() && !Pick(command, open).ok()) {
      TR_RETURN_IF_ERROR(client.ReleaseGeneration(look.name(), open.generation()));
      return Reset(command, session);
    }
  } else if (command.wait_for) {
    look.set_generation(open.generation());
    TR_ASSIGN_OR_RETURN(open, client.GetAccumulator(Waiting(command, look)));
  }
  if (const absl::Status usable = Pick(command, open).status(); !usable.ok()) {
    return Advised(usable, "nothing was reset");
  }

  session.Note(again ? absl::StrCat("the result of generation ", open.generation(),
                                    " was never delivered, so this gives it again")
                     : absl::StrCat("closing generation ", open.generation()));
  const auto recoverable = [&](const absl::Status& error) {
    return Advised(error, absl::StrCat("the result is safe: run this again with --generation ",
                                       open.generation(), ", or with none"));
  };
  // The server holds the generation until it hears that the result was written, so one that is lost
  // here, even to a kill, is what the next reset gives.
  auto request = ReadingRequest<v1::ResetAccumulatorRequest>(command, open.generation());
  request.set_hold(true);
  Spool spool(SpoolDirectory(command));
  const absl::StatusOr<v1::ResetAccumulatorResponse> response =
      client.ResetAccumulator(request, session.Watched(&spool));
  if (!response.ok()) {
    const absl::Status& error = response.status();
    return absl::IsNotFound(error) || absl::IsFailedPrecondition(error) ? error
                                                                        : recoverable(error);
  }
  const absl::Status delivered =
      Deliver(command, response->closed(), response->next_generation(), spool, session);
  if (!delivered.ok()) return recoverable(delivered);
  if (const absl::Status released = client.ReleaseGeneration(look.name(), open.generation());
      !released.ok() && !absl::IsNotFound(released) && !absl::IsFailedPrecondition(released)) {
    session.Note(
        absl::StrCat("the server may not know that the result was delivered, so the next "
                     "reset may give it again: ",
                     released.message()));
  }
  session.Note(absl::StrCat("closed it with ",
                            Count(response->closed().contribution_count(), "contribution"),
                            "; the next generation is ", response->next_generation()));
  return absl::OkStatus();
}

}  // namespace

Subcommand AccGetSubcommand() {
  return {
      .name = "acc get",
      .operands = "NAME",
      .summary = "Read an accumulator's result so far",
      .details = "--generation may name the one before the current one.",
      .required = "--server",
      .options = kOutputOptions + kStateOptions + "--generation --wait-for --tensor",
      .examples = {"acc get avg -o avg.safetensors --server 127.0.0.1:50051",
                   "acc get avg --tensor bias --json --server 127.0.0.1:50051"},
      .run = Get,
  };
}

Subcommand AccResetSubcommand() {
  return {
      .name = "acc reset",
      .operands = "NAME",
      .summary = "Read the result and start a new round, in one step",
      .details =
          "If the result can't be delivered, the next reset gives it again. The server keeps the "
          "closed generation until a later one closes with contributions. With its --generation, "
          "this command and `acc get` give the same result and close nothing more.",
      .required = "--server",
      .options = kOutputOptions + kStateOptions + "--generation --wait-for --tensor",
      .examples =
          {"acc reset avg -o round1.safetensors --server 127.0.0.1:50051",
           "acc reset avg --wait-for 8 --timeout 10m -o round2.npz --server 127.0.0.1:50051"},
      .run = Reset,
  };
}

}  // namespace tensorreduce::cli
