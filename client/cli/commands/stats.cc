// reducectl stats

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/statistics.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/exit_code.h"
#include "client/cli/inputs.h"
#include "client/cli/rendering/output.h"
#include "client/cli/rendering/table.h"
#include "client/cli/rendering/text.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::Status CheckOutputFormat(const Command& command) {
  const std::string_view format = OutputFormatOf(command);
  if (command.output.empty() || format == "csv" || format == "json") return absl::OkStatus();
  return absl::InvalidArgumentError("stats writes a table, so --output takes a .csv or .json file");
}

std::vector<Cell> RowOf(const std::string& name, const Input& input, const Statistics& s) {
  const View& view = *input.view;
  const std::string_view dtype =
      input.widened_from.empty() ? Name(view.dtype()) : input.widened_from;
  return {Cell::Text(name),          Cell::Text(dtype),      Cell::Shape(view.shape()),
          Cell::Number(s.min),       Cell::Number(s.max),    Cell::Number(s.mean),
          Cell::Number(s.deviation), Cell::Number(s.absmax), Cell::Number(s.norm),
          Cell::Integer(s.zeros),    Cell::Integer(s.nans),  Cell::Integer(s.infinities)};
}

absl::Status Deliver(const Command& command, const Table& table, Session& session) {
  if (command.output.empty() || command.json || command.csv) {
    session.out() << Render(table, PrintedFormat(command.json, command.csv));
    TR_RETURN_IF_ERROR(session.Flush());
  }
  if (command.output.empty()) return absl::OkStatus();
  const TableFormat format =
      OutputFormatOf(command) == "csv" ? TableFormat::kCsv : TableFormat::kJson;
  TR_RETURN_IF_ERROR(WriteEncoded(command, absl::Cord(Render(table, format)), session.out()));
  return session.Flush();
}

absl::Status Stats(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const std::vector<Input> inputs, OpenInputs(command, session));
  TR_RETURN_IF_ERROR(CheckOutput(command, 1));
  TR_ASSIGN_OR_RETURN(const std::vector<absl::StatusOr<Statistics>> all,
                      Measure(inputs, command.reduction, session));
  if (all.size() == 1) TR_RETURN_IF_ERROR(all.front().status());

  Table table = {{"name", "dtype", "shape", "min", "max", "mean", "std", "absmax", "norm", "zeros",
                  "nans", "infs"}};
  std::vector<absl::Status> unread;
  std::vector<std::string> not_finite;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!all[i].ok()) {
      unread.push_back(all[i].status());
      continue;
    }
    const std::string name = inputs[i].name.empty() ? SourceName(command) : inputs[i].name;
    const Statistics& s = *all[i];
    table.rows.push_back(RowOf(name, inputs[i], s));
    if (command.check_finite && s.nans + s.infinities > 0) {
      not_finite.push_back(absl::StrFormat("%s: %d NaN and %d infinite, of %s", name, s.nans,
                                           s.infinities, Count(inputs[i].view->size(), "element")));
    }
  }
  TR_RETURN_IF_ERROR(Deliver(command, table, session));

  for (const absl::Status& error : unread) session.Note(error.message());
  for (const std::string& line : not_finite) session.Note(line);
  const std::string of_all = absl::StrCat(" of ", Count(std::ssize(inputs), "tensor"));
  if (!not_finite.empty())
    return NotFiniteError(absl::StrCat("not finite: ", not_finite.size(), of_all));
  if (unread.empty()) return absl::OkStatus();
  return {unread.front().code(), absl::StrCat("left out of the table: ", unread.size(), of_all)};
}

}  // namespace

Subcommand StatsSubcommand() {
  return {
      .name = "stats",
      .operands = "FILE",
      .summary = "Print a row of statistics for each tensor",
      .details =
          "The row gives dtype, shape, min, max, mean, std, absmax, L2 norm, and the counts of "
          "zeros, NaNs and infinities. Each byte is read once. A NaN makes the six statistics NaN, "
          "unless --skip-nan is given. --output takes a .csv or .json file.",
      .options =
          kInputOptions + kOutputOptions + "--check-finite --skip-nan --correction --connections",
      .examples = {"stats model.safetensors --check-finite",
                   "stats checkpoint/ --tensor '*.mlp.*' -o stats.csv",
                   "stats --server-file model.safetensors --server 127.0.0.1:50051 --json"},
      .check = CheckOutputFormat,
      .run = Stats,
  };
}

}  // namespace tensorreduce::cli
