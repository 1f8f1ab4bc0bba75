#include "client/cli/options/option_rules.h"

#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/options/names.h"
#include "client/cli/options/security.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// An option, and others separated by spaces.
using Rule = std::pair<std::string_view, std::string_view>;

constexpr Rule kRequires[] = {
    {"--origin", "--full-shape"},      {"--full-shape", "--origin"},
    {"--omit-output", "--save-state"}, {"--output-format", "--output"},
    {"--stored", "--server"},          {"--server-file", "--server"},
    {"--connections", "--server"},     {"--offset", "--server-file --dtype"},
    {"--tls-cert", "--tls-key"},       {"--tls-key", "--tls-cert"},
};

constexpr std::string_view kLocalOnly =
    "--input-format --delimiter --decimal --header --no-header --skip-lines --columns "
    "--na-values --empty --totals --comments --max-unpacked-bytes";

constexpr Rule kExcludes[] = {
    {"--state", "--accumulator"},
    {"--backend", "--server"},
    {"--omit-output", "--output --json --csv"},
    {"--json", "--csv"},
    {"--header", "--no-header"},
    {"--stored", "--server-file --tensor --dtype --shape"},
    {"--stored", kLocalOnly},
    {"--server-file", kLocalOnly},
};

// The ops that an option is for.
constexpr Rule kOnlyFor[] = {
    {"--correction", "var std"},
    {"--last-index", "argmin argmax"},
    {"--weight", "sum mean var std"},
    {"--origin", "argmin argmax"},
};

std::vector<std::string_view> Words(std::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

template <typename... Pieces>
absl::Status Wrong(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

class Checker {
 public:
  Checker(const Command& command, const std::vector<std::string_view>& given)
      : command_(command), given_(given) {}

  absl::Status CheckSubcommand() const {
    for (const std::string_view option : given_) {
      if (Takes(*command_.subcommand, option)) continue;
      return Wrong(option, " does not apply to ", command_.operation);
    }
    for (const std::string_view option : Words(command_.subcommand->required)) {
      if (Has(option)) continue;
      return Wrong(command_.operation, " needs ", option, ", as in `reducectl ",
                   command_.subcommand->examples.front(), "`");
    }
    return absl::OkStatus();
  }

  absl::Status CheckPairs(absl::Span<const Rule> rules, bool together) const {
    for (const auto& [option, others] : rules) {
      for (const std::string_view other : Words(others)) {
        if (!Has(option) || Has(other) == together) continue;
        return Wrong(option, together ? " requires " : " excludes ", other);
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckOp() const {
    if (command_.reduction.op() == v1::OP_UNSPECIFIED) {
      // Here the options are part of the reduction that --op starts.
      if (!Takes(*command_.subcommand, "--op")) return absl::OkStatus();
      for (const std::string_view option : Words(kFinishingOptions)) {
        if (Has(option)) {
          return Wrong(command_.operation, " needs --op with ", option, ", as in --op std");
        }
      }
    }
    for (const auto& [option, ops] : kOnlyFor) {
      if (!Has(option)) continue;
      if (absl::c_linear_search(Words(ops), NameOf(OpNames(), command_.reduction.op()))) continue;
      return Wrong(option, " applies only to ", absl::StrReplaceAll(ops, {{" ", ", "}}));
    }
    return absl::OkStatus();
  }

 private:
  bool Has(std::string_view option) const { return absl::c_linear_search(given_, option); }

  const Command& command_;
  const std::vector<std::string_view>& given_;
};

bool SamePath(const std::filesystem::path& a, const std::filesystem::path& b) {
  return a.lexically_normal() == b.lexically_normal();
}

}  // namespace

absl::Status CheckOptions(const Command& command, const std::vector<std::string_view>& given) {
  const Checker checker(command, given);
  TR_RETURN_IF_ERROR(checker.CheckSubcommand());
  TR_RETURN_IF_ERROR(checker.CheckPairs(kRequires, /*together=*/true));
  for (const std::string_view option : given) {
    if (IsSecurityOption(option) && command.server.empty())
      return Wrong(option, " requires --server");
  }
  TR_RETURN_IF_ERROR(checker.CheckPairs(kExcludes, /*together=*/false));
  TR_RETURN_IF_ERROR(checker.CheckOp());
  if (!command.output.empty() && SamePath(command.output, command.save_state)) {
    return Wrong("--output and --save-state name the same file");
  }
  if (command.output == "-" && (command.json || command.csv)) {
    return Wrong("--output - excludes --json and --csv");
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce::cli
