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
#include "client/cli/exit_code.h"
#include "client/cli/inputs.h"
#include "client/cli/operand_files.h"
#include "client/cli/rendering/output.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/select.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// A server holds the second tensor's share of a call, once for each task that reads it.
constexpr int64_t kCallElements = int64_t{1} << 22;

// No float64 could hold every sum of squares.
struct Totals {
  double Relative() const {
    if (unequal == 0) return 0;
    return std::isinf(of_b) ? NAN : static_cast<double>(std::sqrt(apart / of_b));
  }
  double Cosine() const {
    if (unequal == 0) return 1;
    if (!std::isfinite(most + dot)) return NAN;
    return static_cast<double>(std::clamp(dot / std::sqrt(of_a * of_b), -1.0L, 1.0L));
  }

  int64_t unequal = 0;
  double most = 0;
  long double apart = 0, dot = 0, of_a = 0, of_b = 0;
};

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
  std::optional<Totals> totals = std::nullopt;
};

class Comparison {
 public:
  Comparison(const Client& client, Session& session, int64_t elements)
      : client_(client), session_(session), left_(elements) {}

  absl::Status Add(const Tensor& a, const Tensor& b, Totals& totals) {
    if (a.view.size() == 0) return absl::OkStatus();
    if (a.view.size() <= kCallElements)
      return Call(ToProto(Trim(a)), ToProto(Trim(b)), a.view.size(), totals);
    const Extents& strides = a.view.strides();
    const auto outermost = std::ranges::max_element(strides) - strides.begin();
    Extents origin(a.view.rank(), 0);
    Extents shape = a.view.shape();
    const int64_t size = shape[outermost];
    for (const int64_t end : {size / 2, size}) {
      shape[outermost] = end - origin[outermost];
      TR_RETURN_IF_ERROR(
          Add({a.view.Box(origin, shape), a.data}, {b.view.Box(origin, shape), b.data}, totals));
      origin[outermost] = end;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Call(const v1::Tensor& a, const v1::Tensor& b, int64_t elements, Totals& totals) {
    v1::BatchReduceRequest batch;
    *batch.add_inputs() = a;
    *batch.add_inputs() = b;
    v1::Operands minus;
    *minus.mutable_minus() = b;
    minus.set_same_is_zero(true);
    Lend(minus, session_);
    const auto add = [&](v1::Op op, int input) -> v1::ReduceRequest& {
      v1::BatchReduceRequest::Task& task = *batch.add_tasks();
      task.set_input(input);
      v1::Reduction& reduction = *task.mutable_request()->mutable_reduction();
      reduction.set_op(op);
      reduction.set_out_dtype(v1::DATA_TYPE_FLOAT64);
      return *task.mutable_request();
    };
    *add(v1::OP_COUNT_NONZERO, 0).mutable_operands() = minus;
    *add(v1::OP_ABSMAX, 0).mutable_operands() = minus;
    v1::ReduceRequest& distance = add(v1::OP_SUM, 0);
    *distance.mutable_operands() = minus;
    distance.mutable_reduction()->set_pre(v1::FUNCTION_SQUARE);
    distance.mutable_reduction()->set_post(v1::FUNCTION_SQRT);
    v1::ReduceRequest& dot = add(v1::OP_SUM, 0);
    *dot.mutable_operands()->mutable_weights() = minus.minus();
    for (v1::ReduceRequest* request : {&dot, &add(v1::OP_L2NORM, 0), &add(v1::OP_L2NORM, 1)})
      request->mutable_reduction()->set_skip_nan(true);

    left_ -= elements;
    // Each element travels about six times.
    const int64_t each = std::ssize(a.data()) / elements * 6;
    const absl::StatusOr<v1::BatchReduceResponse> response =
        client_.BatchReduce(batch, session_.Watched(nullptr, done_ * each, left_ * each));
    done_ += elements;
    TR_RETURN_IF_ERROR(session_.TakeBack());
    TR_RETURN_IF_ERROR(response.status());
    std::array<long double, 6> found{};
    if (response->results_size() != std::ssize(found))
      return absl::InternalError("the reply lacks results");
    for (int i = 0; i < std::ssize(found); ++i) {
      TR_ASSIGN_OR_RETURN(const Scalar value, ValueOf(response->results(i)));
      found[i] = value.ToDouble();
    }
    totals.unequal += static_cast<int64_t>(found[0]);
    if (std::isnan(found[1]) || found[1] > totals.most) totals.most = static_cast<double>(found[1]);
    totals.apart += found[2] * found[2];
    totals.dot += found[3];
    totals.of_a += found[4] * found[4];
    totals.of_b += found[5] * found[5];
    return absl::OkStatus();
  }

  const Client& client_;
  Session& session_;
  int64_t done_ = 0;
  int64_t left_;
};

// --tensor picks among the names of both.
absl::StatusOr<std::vector<Row>> Paired(const Command& command, const std::vector<Input>& a,
                                        const std::vector<Input>& b) {
  if (a.size() == 1 && b.size() == 1 && (a[0].name.empty() || b[0].name.empty())) {
    const std::string name = a[0].name + b[0].name;
    return std::vector<Row>{{name.empty() ? SourceName(command) : name, a.data(), b.data()}};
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
  if (const std::optional<Totals>& totals = row.totals) {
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
