#include "client/cli/options/command_line.h"

#include <algorithm>

#include "CLI/CLI.hpp"

namespace tensorreduce::cli {

bool CommandLine::Has(std::string_view option) const {
  return std::ranges::count(options, option, &GivenOption::name) > 0;
}

absl::StatusOr<CommandLine> SplitCommandLine(const std::vector<OptionSyntax>& syntax,
                                             std::vector<std::string> arguments) {
  CommandLine line;
  CLI::App app;
  const CLI::Option* words = app.add_option("WORDS", line.words);
  for (const OptionSyntax& option : syntax) {
    std::string names(option.name);
    if (!option.letter.empty()) names.append(",").append(option.letter);
    if (option.value.empty()) {
      app.add_flag_callback(names, [&] { line.options.push_back({option.name, ""}); });
      continue;
    }
    CLI::Option* added = app.add_option(names, [&](const CLI::results_t& values) {
      for (const std::string& value : values) line.options.push_back({option.name, value});
      return true;
    });
    added->type_name(std::string(option.value));
    if (option.repeats) added->take_all();
  }

  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return CommandLine{.words = words->results(), .options = {}, .help = true};
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  return line;
}

}  // namespace tensorreduce::cli
