#include "client/cli/commands/subcommand.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/options/security.h"

namespace tensorreduce::cli {

const std::vector<Subcommand>& Subcommands() {
  static const std::vector<Subcommand> subcommands = {
      ReduceSubcommand(),    ScanSubcommand(),   MergeSubcommand(),  StatsSubcommand(),
      DiffSubcommand(),      PutSubcommand(),    LsSubcommand(),     RmSubcommand(),
      AccCreateSubcommand(), AccAddSubcommand(), AccGetSubcommand(), AccResetSubcommand(),
      AccLsSubcommand(),     AccRmSubcommand(),  InfoSubcommand(),   BenchSubcommand(),
  };
  return subcommands;
}

bool Takes(const Subcommand& subcommand, std::string_view option) {
  const bool embeds = !absl::StrContains(subcommand.required, "--server");
  const std::string all =
      absl::StrCat(" ", subcommand.required, " ", subcommand.options,
                   " --server --timeout --detailed-exit-codes ", embeds ? "--backend " : "");
  return IsSecurityOption(option) || absl::StrContains(all, absl::StrCat(" ", option, " "));
}

}  // namespace tensorreduce::cli
