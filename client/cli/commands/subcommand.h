// The table of reducectl's commands. Parsing, help and dispatch all come from it, so a new command
// is one function that describes it and one line in subcommand.cc.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_SUBCOMMAND_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_SUBCOMMAND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/options/names.h"

namespace tensorreduce::cli {

struct Command;
class Session;

struct Subcommand {
  // One or two words. With `ops`, it stands for any of their names.
  std::string_view name;
  Names ops = {};
  // NAME goes to Command::names and any other word to Command::files. "[NAME]" may be left out and
  // "NAME..." repeated. --stored and --server-file take the place of a file.
  std::string_view operands = "";
  // A line for the list of commands, and a paragraph for this one's help.
  std::string_view summary;
  std::string_view details = "";
  // Separated by spaces: the options that it can't do without, and the others that it takes.
  std::string_view required = "";
  std::string options = "";
  // Command lines, less "reducectl".
  std::vector<std::string_view> examples;

  // Refuses a wrong command line, and touches no file. May be null.
  absl::Status (*check)(const Command&) = nullptr;
  absl::Status (*run)(const Command&, Session&);
};

// In the order of the help.
const std::vector<Subcommand>& Subcommands();

Subcommand ReduceSubcommand();
Subcommand ScanSubcommand();
Subcommand MergeSubcommand();
Subcommand StatsSubcommand();
Subcommand DiffSubcommand();
Subcommand PutSubcommand();
Subcommand LsSubcommand();
Subcommand RmSubcommand();
Subcommand AccCreateSubcommand();
Subcommand AccAddSubcommand();
Subcommand AccGetSubcommand();
Subcommand AccResetSubcommand();
Subcommand AccLsSubcommand();
Subcommand AccRmSubcommand();
Subcommand InfoSubcommand();
Subcommand BenchSubcommand();

// Options that go together, for Subcommand::options. Each ends with a space.
inline const std::string kLocalInputOptions =
    "--tensor --view --input-format --dtype --shape --delimiter "
    "--decimal --header --no-header --skip-lines --columns --na-values --empty --totals --comments "
    "--max-unpacked-bytes ";
inline const std::string kInputOptions = kLocalInputOptions + "--stored --server-file --offset ";
inline const std::string kFinishingOptions =
    "--keepdim --out-dtype --skip-nan --pre --post --correction --last-index --wrap --q --method "
    "--fraction --k --smallest --bins --range --edges ";
inline const std::string kOperandOptions = "--where --weights --minus --by --groups ";
inline const std::string kPrintingOptions = "--json --csv ";
inline const std::string kOutputOptions = kPrintingOptions + "--output --output-format ";
inline const std::string kStateOptions = "--save-state --omit-output ";

// Whether the option with this long name applies. Some apply to every command.
bool Takes(const Subcommand& subcommand, std::string_view option);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_SUBCOMMAND_H_
