// reducectl diff

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/commands/tables.h"
#include "client/cli/comparison.h"
#include "client/cli/exit_code.h"
#include "client/cli/inputs.h"
#include "client/cli/rendering/output.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/select.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

struct Row {
  bool IsBeyond(const Command& command) const {
    return !totals || !(totals->most <= command.atol.value_or(-1) ||
                        totals->Relative() <= command.rtol.value_or(-1));
  }
  // What can't be compared comes first.
  double Rank() const {
    return totals && !std::isnan(totals->Relative()) ? -totals->Relative() : -INFINITY;
  }

  std::string name;
  const Input* a = nullptr;
  const Input* b = nullptr;
  std::optional<Difference> totals = std::nullopt;
};

// --tensor picks among the names of both.
absl::StatusOr<std::vector<Row>> Paired(const Command& command, const std::vector<Input>& a,
                                        const std::vector<Input>& b) {
  if (a[0].name.empty() || b[0].name.empty()) {
    const bool first = !a[0].name.empty();
    const std::vector<Input>& named = first ? a : b;
    std::vector<std::string_view> names(named.size());
    std::ranges::transform(named, names.begin(), &Input::name);
    TR_ASSIGN_OR_RETURN(const std::vector<size_t> picked,
                        SelectNames(names, command.tensors, true));
    const Input& one = named[picked[0]];
    return std::vector<Row>{{one.name.empty() ? SourceName(command) : one.name,
                             first ? &one : a.data(), first ? b.data() : &one}};
  }
  std::map<std::string, Row, decltype(&NaturallyBefore)> all(NaturallyBefore);
  for (const Input& input : a) all[input.name].a = &input;
  for (const Input& input : b) all[input.name].b = &input;
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (auto& [name, row] : all) names.push_back(row.name = name);
  TR_ASSIGN_OR_RETURN(std::vector<size_t> picked, SelectNames(names, command.tensors, false));
  std::ranges::sort(picked);
  std::vector<Row> rows;
  rows.reserve(picked.size());
  for (const size_t i : picked) rows.push_back(all.at(std::string(names[i])));
  return rows;
}

std::string_view TypeOf(const Input& input) {
  return input.widened_from.empty() ? Name(input.view->dtype()) : input.widened_from;
}

std::vector<Cell> CellsOf(const Row& row) {
  const Input& either = row.a != nullptr ? *row.a : *row.b;
  std::vector<Cell> cells = {Cell::Text(row.name), Cell::Text(TypeOf(either)),
                             Cell::Shape(either.view->shape())};
  if (const std::optional<Difference>& totals = row.totals) {
    cells.insert(cells.end(), {Cell::Float(totals->most), Cell::Float(totals->Relative()),
                               Cell::Float(totals->Cosine()), Cell::Integer(totals->unequal)});
  }
  cells.resize(8);
  if (row.a == nullptr || row.b == nullptr) {
    cells.back() = Cell::Text(row.a == nullptr ? "only in b" : "only in a");
  } else if (!row.totals) {
    cells.back() = Cell::Text(absl::StrCat("shape ", ShapeToString(row.b->view->shape()), " in b"));
  } else if (TypeOf(*row.a) != TypeOf(*row.b)) {
    cells.back() = Cell::Text(absl::StrCat("dtype ", TypeOf(*row.b), " in b"));
  }
  return cells;
}

absl::Status Measure(std::vector<Row>& rows, Session& session) {
  int64_t elements = 0;
  for (Row& row : rows) {
    for (const Input* input : {row.a, row.b}) {
      if (input != nullptr) TR_RETURN_IF_ERROR(input->view.status());
    }
    if (row.a == nullptr || row.b == nullptr || row.a->view->shape() != row.b->view->shape())
      continue;
    row.totals.emplace();
    elements += row.a->view->size();
  }
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  Comparison comparison(client, session, elements);
  for (Row& row : rows) {
    if (!row.totals) continue;
    std::vector<Tensor> both;
    for (const Input* input : {row.a, row.b}) {
      TR_ASSIGN_OR_RETURN(const v1::Tensor message, input->Load());
      TR_ASSIGN_OR_RETURN(Tensor tensor, FromProto(message, row.name));
      both.push_back(std::move(tensor));
    }
    const absl::Status status = comparison.Add(both[0], both[1], *row.totals);
    TR_RETURN_IF_ERROR(status.ok() || absl::IsUnavailable(status) ? status
                                                                  : About(row.name, status));
  }
  return CheckAllWatches();
}

absl::Status Diff(const Command& command, Session& session) {
  std::array<std::vector<Input>, 2> sides;
  for (size_t i = 0; i < sides.size(); ++i) {
    Command one = command;
    one.files = {command.files[i]};
    one.tensors.clear();
    TR_ASSIGN_OR_RETURN(sides[i], OpenInputs(one, session));
  }
  TR_RETURN_IF_ERROR(CheckOutput(command, 1));
  TR_ASSIGN_OR_RETURN(std::vector<Row> rows, Paired(command, sides[0], sides[1]));
  TR_RETURN_IF_ERROR(Measure(rows, session));
  if (command.sort) std::ranges::stable_sort(rows, {}, &Row::Rank);

  Table table = {{"name", "dtype", "shape", "max_abs", "rel_l2", "cosine", "unequal", "mismatch"}};
  for (const Row& row : rows) table.rows.push_back(CellsOf(row));
  TR_RETURN_IF_ERROR(Deliver(command, table, session));
  if (!command.atol && !command.rtol) return absl::OkStatus();
  const auto beyond = [&](const Row& row) { return row.IsBeyond(command); };
  const auto first = std::ranges::find_if(rows, beyond);
  if (first == rows.end()) return absl::OkStatus();
  return Verdict(
      absl::StrCat("beyond the tolerance, or not in both: ", std::ranges::count_if(rows, beyond),
                   " of ", Count(std::ssize(rows), "tensor"), ", such as ", first->name));
}

}  // namespace

Subcommand DiffSubcommand() {
  return {
      .name = "diff",
      .operands = "A B",
      .summary = "Compare two files or checkpoints, tensor by tensor",
      .details =
          "A row gives the greatest absolute difference, the L2 norm of the difference over that "
          "of "
          "B, the cosine and the count of unequal elements, or what doesn't match. Equal "
          "infinities "
          "are equal, and so are two NaNs. --output takes a .csv or .json file.",
      .options = kLocalInputOptions + kOutputOptions + "--atol --rtol --sort",
      .examples = {"diff before.safetensors after.safetensors --sort",
                   "diff converted/ original/ --rtol 1e-2 --tensor '*.weight'"},
      .check = CheckOutputFormat,
      .run = Diff,
  };
}

}  // namespace tensorreduce::cli
