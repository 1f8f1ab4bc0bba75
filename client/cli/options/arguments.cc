#include "client/cli/options/arguments.h"

#include <deque>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/options/command_line.h"
#include "client/cli/options/help.h"
#include "client/cli/options/option_rules.h"
#include "client/cli/options/options.h"
#include "client/cli/options/security.h"
#include "kernels/ops/op.h"
#include "proto/version.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

using Words = std::deque<std::string>;

std::string Take(Words& words) {
  std::string word = std::move(words.front());
  words.pop_front();
  return word;
}

// What may follow `prefix`, which is empty or such as "acc ".
std::vector<std::string> NextWords(std::string_view prefix) {
  std::vector<std::string> words;
  for (const Subcommand& subcommand : Subcommands()) {
    std::string_view name = subcommand.name;
    if (!absl::ConsumePrefix(&name, prefix)) continue;
    const std::string word = subcommand.ops.empty() ? std::string(name.substr(0, name.find(' ')))
                                                    : JoinNames(subcommand.ops);
    if (!absl::c_linear_search(words, word)) words.push_back(word);
  }
  return words;
}

bool IsGroup(const std::string& word) { return !NextWords(word + " ").empty(); }

absl::Status ReadOperation(Words& words, Command& command) {
  const std::string prefix = IsGroup(words.front()) ? Take(words) + " " : "";
  const std::string choices = absl::StrJoin(NextWords(prefix), ", ");
  if (words.empty()) return Invalid(prefix, "needs one of ", choices);
  const std::string word = Take(words);
  command.operation = prefix + word;
  for (const Subcommand& subcommand : Subcommands()) {
    const absl::StatusOr<int> op = FindName(subcommand.ops, command.operation);
    if (subcommand.ops.empty() ? subcommand.name != command.operation : !op.ok()) continue;
    if (op.ok()) command.reduction.set_op(static_cast<v1::Op>(*op));
    command.subcommand = &subcommand;
    return absl::OkStatus();
  }
  return Invalid(absl::StrFormat("%s\"%s\" is not one of %s", prefix, word, choices));
}

absl::Status ReadOperands(Words words, Command& command) {
  const std::string_view operands = command.subcommand->operands;
  const bool remote_input = !command.stored.empty() || !command.server_file.empty();
  for (const std::string_view operand : absl::StrSplit(operands, ' ', absl::SkipEmpty())) {
    const bool is_name = absl::StrContains(operand, "NAME");
    if (!is_name && remote_input) {
      if (words.empty()) continue;
      return Invalid(absl::StrFormat("%s takes the place of a file, but \"%s\" was given too",
                                     command.stored.empty() ? "--server-file" : "--stored",
                                     words.front()));
    }
    if (words.empty()) {
      if (operand.starts_with('[')) continue;
      return Invalid(absl::StrFormat("%s is required, as in `reducectl %s`",
                                     absl::StripSuffix(operand, "..."),
                                     command.subcommand->examples.front()));
    }
    do {
      (is_name ? command.names : command.files).push_back(Take(words));
    } while (operand.ends_with("...") && !words.empty());
  }
  if (words.empty()) return absl::OkStatus();
  const bool shard = !command.files.empty() && words.front().ends_with(".safetensors");
  return Invalid(absl::StrFormat("%s takes %s, so \"%s\" is one too many%s", command.operation,
                                 operands.empty() ? "only options" : operands, words.front(),
                                 shard ? "; for shards, give their folder" : ""));
}

absl::Status ReadOption(const GivenOption& given, Command& command) {
  for (const OptionGroup& group : OptionGroups()) {
    for (const Option& option : group.options) {
      if (option.syntax.name != given.name) continue;
      // Most likely a shell variable that was never set.
      const bool empty = given.value.empty() && !option.syntax.value.empty();
      const absl::Status status =
          empty ? Invalid("its value is empty") : option.read(given.value, command);
      if (!status.ok()) {
        return Invalid(given.name, ": ", status.message());
      }
    }
  }
  return absl::OkStatus();
}

// Tells the reader of text which of a table's dimensions can lose an empty line of cells unnoticed.
void MarkReducedDims(Command& command) {
  const v1::Reduction& reduction = command.reduction;
  const v1::Op op = reduction.op();
  // Scans keep positions, stats counts NaNs, and what is stored or contributed may serve any op.
  const bool reduces = Takes(*command.subcommand, "--keepdim") && !reduction.elementwise();
  if (!reduces || OpHas(op, kGivesIndex) || op == v1::OP_COUNT_NAN || command.has_operands())
    return;
  const auto has = [&](int dim) {
    return reduction.dims().empty() || absl::c_linear_search(reduction.dims(), dim);
  };
  TextOptions& text = command.read.text;
  if (command.view.empty() && (!command.read.shape || reduction.dims().empty())) {
    text.rows_reduced = has(0) || has(-2);
    text.columns_reduced = has(1) || has(-1);
  } else if (!command.read.shape) {
    // A view picks by position, but one such as [:, 2] takes every row.
    const std::string view = absl::StrReplaceAll(command.view, {{" ", ""}});
    text.rows_reduced = has(0) && view.starts_with("[:,") && view.find(']') == view.size() - 1;
  }
}

Help HelpFor(Words words) {
  if (words.empty()) return Help{Overview()};
  if (words.size() == 1 && IsGroup(words.front())) return Help{GroupHelp(words.front())};
  Command command;
  if (!ReadOperation(words, command).ok()) return Help{Overview()};
  return Help{SubcommandHelp(*command.subcommand)};
}

}  // namespace

absl::StatusOr<std::variant<Command, Help>> ParseArguments(std::vector<std::string> arguments) {
  TR_RETURN_IF_ERROR(RefuseTokenArgument(arguments));
  std::vector<OptionSyntax> syntax = {{"--version", ""}};
  for (const OptionGroup& group : OptionGroups()) {
    for (const Option& option : group.options) syntax.push_back(option.syntax);
  }
  TR_ASSIGN_OR_RETURN(CommandLine line, SplitCommandLine(syntax, std::move(arguments)));
  if (line.Has("--version")) return Help{absl::StrCat("reducectl ", kVersion, "\n")};
  Words words(line.words.begin(), line.words.end());
  const bool help_word = !words.empty() && words.front() == "help";
  if (help_word) words.pop_front();
  if (help_word || line.help) return HelpFor(words);
  if (words.empty()) {
    return Invalid("expected OP FILE, as in `reducectl sum x.npy`; see --help");
  }

  Command command;
  TR_RETURN_IF_ERROR(ReadOperation(words, command));
  TR_RETURN_IF_ERROR(AddSecurityVariables(line));
  for (const GivenOption& option : line.options) TR_RETURN_IF_ERROR(ReadOption(option, command));
  TR_RETURN_IF_ERROR(ReadOperands(std::move(words), command));
  TR_RETURN_IF_ERROR(CheckOptions(command, line));
  if (command.subcommand->check != nullptr) TR_RETURN_IF_ERROR(command.subcommand->check(command));
  MarkReducedDims(command);
  return command;
}

}  // namespace tensorreduce::cli
