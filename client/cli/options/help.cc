#include "client/cli/options/help.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "client/cli/exit_code.h"
#include "client/cli/options/options.h"

namespace tensorreduce::cli {
namespace {

constexpr size_t kWidth = 80;
// Where the second column starts.
constexpr int kColumn = 26;

// `line` and then `text`, on lines that fit a terminal.
std::string Wrapped(std::string line, std::string_view text, size_t indent) {
  std::string lines;
  std::string_view gap;
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (!gap.empty() && line.size() + word.size() >= kWidth) {
      lines += std::exchange(line, std::string(indent, ' ')) + "\n";
      gap = "";
    }
    absl::StrAppend(&line, std::exchange(gap, " "), word);
  }
  return absl::StrCat(lines, line, "\n");
}

std::string Entry(std::string_view term, std::string_view text) {
  const std::string start = absl::StrFormat("  %-*s  ", kColumn - 4, term);
  if (start.size() == kColumn) return Wrapped(start, text, kColumn);
  return absl::StrCat("  ", term, "\n", Wrapped(std::string(kColumn, ' '), text, kColumn));
}

std::string ListNames(std::string_view title, const Names& names) {
  return Wrapped(absl::StrCat(title, ": "), JoinNames(names), 2);
}

std::string Usage(const Subcommand& subcommand) {
  const std::string usage = absl::StrCat(subcommand.name, " ", subcommand.operands);
  return std::string(absl::StripAsciiWhitespace(usage));
}

std::string Example(std::string_view line) { return absl::StrCat("  reducectl ", line, "\n"); }

// The commands that start with `prefix`, and an example of each.
std::string ListSubcommands(std::string_view prefix, std::string_view between) {
  std::string commands;
  std::string examples;
  for (const Subcommand& subcommand : Subcommands()) {
    if (!subcommand.name.starts_with(prefix)) continue;
    commands += Entry(Usage(subcommand), subcommand.summary);
    examples += Example(subcommand.examples.front());
  }
  return absl::StrCat("Usage: reducectl ", prefix, "COMMAND [OPTIONS]\n\nCommands:\n", commands,
                      between, "\nExamples:\n", examples, "\n`reducectl ", prefix,
                      "COMMAND --help` gives a command's options, and more examples.\n");
}

std::string ListOptions(const Subcommand& subcommand) {
  std::string text;
  for (const OptionGroup& group : OptionGroups()) {
    std::string entries;
    for (const auto& [syntax, help, read] : group.options) {
      if (!Takes(subcommand, syntax.name)) continue;
      entries += Entry(absl::StrCat(syntax.letter, syntax.letter.empty() ? "" : ", ", syntax.name,
                                    syntax.value.empty() ? "" : " ", syntax.value),
                       help);
    }
    if (!entries.empty()) absl::StrAppend(&text, "\n", group.title, ":\n", entries);
  }
  return text;
}

}  // namespace

std::string Overview() {
  const std::string between = absl::StrCat(
      "\n", ListNames("OP", OpNames()), ListNames("SCAN", ScanNames()),
      Wrapped("FILE: ",
              ".npy, .npz, .safetensors, a sharded checkpoint's folder or index, CSV, TSV, "
              "raw bytes with --dtype, or - for standard input",
              2),
      "\nOften used:\n",
      Entry("--dim 0,2 --keepdim", "The dimensions to reduce, and whether they stay"),
      Entry("--tensor GLOB", "Some of a file's tensors"),
      Entry("--view '[:, :3]'", "Part of each tensor"),
      Entry("-o FILE, --json, --csv", "Where the result goes"),
      Entry("--server HOST:PORT", "Call a server; without it, the work is done in this process"),
      Entry("--tls, --token-file FILE", "For a server that asks for them"),
      Entry("--version", "Print the version"), "\n",
      Wrapped("Exit status: ", DescribeExitCodes(), 2));
  return "Reduces, scans and checks tensors, here or on a server.\n\n" +
         ListSubcommands("", between);
}

std::string GroupHelp(std::string_view word) {
  return ListSubcommands(absl::StrCat(word, " "), "");
}

std::string SubcommandHelp(const Subcommand& subcommand) {
  std::string text = absl::StrCat("Usage: reducectl ", Usage(subcommand));
  for (const std::string_view option :
       absl::StrSplit(subcommand.required, ' ', absl::SkipEmpty())) {
    absl::StrAppend(&text, " ", option, " ...");
  }
  const std::string about = absl::StrCat(subcommand.summary, ". ", subcommand.details);
  absl::StrAppend(&text, " [OPTIONS]\n\n", Wrapped("", absl::StripAsciiWhitespace(about), 0),
                  ListOptions(subcommand), "\n");
  std::string names;
  if (!subcommand.ops.empty()) names += ListNames(subcommand.name, subcommand.ops);
  if (Takes(subcommand, "--op")) names += ListNames("OP", OpNames());
  if (Takes(subcommand, "--pre")) names += ListNames("FUNCTION", FunctionNames());
  if (Takes(subcommand, "--dtype") || Takes(subcommand, "--out-dtype")) {
    names += ListNames("TYPE", DataTypeNames());
  }
  absl::StrAppend(&text, names, names.empty() ? "" : "\n", "Examples:\n");
  for (const std::string_view example : subcommand.examples) text += Example(example);
  return text;
}

}  // namespace tensorreduce::cli
