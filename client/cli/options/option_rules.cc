#include "client/cli/options/option_rules.h"

#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/options/names.h"
#include "client/cli/options/security.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// An option, and others separated by spaces.
using Rule = std::pair<std::string_view, std::string_view>;

constexpr Rule kRequires[] = {
    {"--origin", "--full-shape"},
    {"--full-shape", "--origin"},
    {"--omit-output", "--save-state"},
    {"--output-format", "--output"},
    {"--stored", "--server"},
    {"--server-file", "--server"},
    {"--connections", "--server"},
    {"--offset", "--server-file --dtype"},
    {"--tls-cert", "--tls-key"},
    {"--tls-key", "--tls-cert"},
    {"--groups", "--by"},
};

constexpr std::string_view kLocalOnly =
    "--input-format --delimiter --decimal --header --no-header --skip-lines --columns "
    "--na-values --empty --totals --comments --max-unpacked-bytes";

constexpr Rule kExcludes[] = {
    {"--state", "--accumulator"},
    {"--backend", "--server"},
    {"--omit-output", "--output --json --csv"},
    {"--json", "--csv"},
    {"--edges", "--bins --range"},
    {"--header", "--no-header"},
    {"--stored", "--server-file --tensor --dtype --shape"},
    {"--stored", kLocalOnly},
    {"--server-file", kLocalOnly},
};

// The ops that an option is for.
constexpr Rule kOnlyFor[] = {
    {"--correction", "var std"},
    {"--last-index", "argmin argmax"},
    {"--wrap", "sum abssum prod"},
    {"--weight", "sum mean var std"},
    {"--origin", "argmin argmax topk"},
    {"--q", "quantile approx_quantile"},
    {"--method", "quantile median"},
    {"--fraction", "trimmed_mean"},
    {"--k", "topk"},
    {"--smallest", "topk"},
    {"--bins", "histogram"},
    {"--range", "histogram"},
    {"--edges", "histogram"},
};

// An op, and the options of which it needs one.
constexpr Rule kNeeds[] = {
    {"quantile", "--q"}, {"approx_quantile", "--q"},      {"trimmed_mean", "--fraction"},
    {"topk", "--k"},     {"histogram", "--bins --edges"},
};

std::vector<std::string_view> Words(std::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

absl::Status CheckSubcommand(const Command& command, const CommandLine& line) {
  for (const auto& [option, value] : line.options) {
    if (Takes(*command.subcommand, option)) continue;
    return Invalid(option, " does not apply to ", command.operation);
  }
  for (const std::string_view option : Words(command.subcommand->required)) {
    if (line.Has(option)) continue;
    return Invalid(command.operation, " needs ", option, ", as in `reducectl ",
                   command.subcommand->examples.front(), "`");
  }
  return absl::OkStatus();
}

absl::Status CheckPairs(const CommandLine& line, absl::Span<const Rule> rules, bool together) {
  for (const auto& [option, others] : rules) {
    for (const std::string_view other : Words(others)) {
      if (!line.Has(option) || line.Has(other) == together) continue;
      return Invalid(option, together ? " requires " : " excludes ", other);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOp(const Command& command, const CommandLine& line) {
  if (command.reduction.op() == v1::OP_UNSPECIFIED) {
    // Here the options are part of the reduction that --op starts.
    if (!Takes(*command.subcommand, "--op")) return absl::OkStatus();
    for (const std::string_view option : Words(kFinishingOptions)) {
      if (line.Has(option)) {
        return Invalid(command.operation, " needs --op with ", option, ", as in --op ",
                       option == "--q" ? "approx_quantile" : "std");
      }
    }
  }
  if (command.ops.size() > 1 && !Takes(*command.subcommand, "--like"))
    return Invalid(command.operation, " takes one --op");
  const auto asked = [&](std::string_view name) {
    const auto is = [&](v1::Op op) { return name == NameOf(OpNames(), op); };
    return is(command.reduction.op()) || absl::c_any_of(command.ops, is);
  };
  for (const auto& [option, ops] : kOnlyFor) {
    if (line.Has(option) && absl::c_none_of(Words(ops), asked))
      return Invalid(option, " applies only to ", absl::StrReplaceAll(ops, {{" ", ", "}}));
  }
  for (const auto& [op, options] : kNeeds) {
    const auto given = [&](std::string_view option) { return line.Has(option); };
    if (asked(op) && absl::c_none_of(Words(options), given))
      return Invalid(op, " needs ", absl::StrReplaceAll(options, {{" ", " or "}}));
  }
  return absl::OkStatus();
}

bool SamePath(const std::filesystem::path& a, const std::filesystem::path& b) {
  return a.lexically_normal() == b.lexically_normal();
}

}  // namespace

v1::Reduction ReductionFor(v1::Op op, v1::Reduction reduction) {
  reduction.set_op(op);
  for (const auto& [option, ops] : kOnlyFor) {
    const auto* const field = v1::Reduction::descriptor()->FindFieldByName(
        absl::StrReplaceAll(option.substr(2), {{"-", "_"}}));
    if (field != nullptr && !absl::c_linear_search(Words(ops), NameOf(OpNames(), op)))
      v1::Reduction::GetReflection()->ClearField(&reduction, field);
  }
  return reduction;
}

absl::Status CheckOptions(const Command& command, const CommandLine& line) {
  TR_RETURN_IF_ERROR(CheckSubcommand(command, line));
  TR_RETURN_IF_ERROR(CheckPairs(line, kRequires, /*together=*/true));
  for (const auto& [option, value] : line.options) {
    if (IsSecurityOption(option) && command.server.empty())
      return Invalid(option, " requires --server");
  }
  TR_RETURN_IF_ERROR(CheckPairs(line, kExcludes, /*together=*/false));
  TR_RETURN_IF_ERROR(CheckOp(command, line));
  if (!command.output.empty() && SamePath(command.output, command.save_state)) {
    return Invalid("--output and --save-state name the same file");
  }
  if (command.output == "-" && (command.json || command.csv)) {
    return Invalid("--output - excludes --json and --csv");
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce::cli
