// reducectl stats

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/commands/tables.h"
#include "client/cli/exit_code.h"
#include "client/cli/inputs.h"
#include "client/cli/rendering/output.h"
#include "client/cli/rendering/table.h"
#include "client/cli/rendering/text.h"
#include "proto/error_reason.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/scalar.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// Tensors share a call up to this size. Those that had to be unpacked are in memory meanwhile.
constexpr int64_t kBatchBytes = int64_t{256} << 20;
constexpr size_t kBatchTensors = 1024;

// Integers are exact, and bools are 0 and 1. An empty tensor has no min, max, mean or std.
struct Statistics {
  std::optional<Scalar> min, max, mean, deviation;
  Scalar absmax = Scalar::Integer(0);
  Scalar norm = Scalar::Float(0);
  int64_t zeros = 0;
  int64_t nans = 0;
  int64_t infinities = 0;
  std::vector<std::optional<Scalar>> quantiles;
};

std::vector<v1::Op> OpsFor(const View& view, const Command& command) {
  if (view.size() == 0) return {};
  std::vector<v1::Op> ops = {v1::OP_MIN, v1::OP_MAX,    v1::OP_MEAN,
                             v1::OP_STD, v1::OP_L2NORM, v1::OP_COUNT_NONZERO};
  if (IsFloat(view.dtype())) ops.insert(ops.end(), {v1::OP_COUNT_NAN, v1::OP_COUNT_INF});
  if (!command.quantiles.empty()) ops.push_back(v1::OP_QUANTILE);
  return ops;
}

v1::Reduction ReductionFor(v1::Op op, const Command& command) {
  const v1::Reduction& how = command.reduction;
  v1::Reduction reduction;
  reduction.set_op(op);
  // A NaN is never a zero.
  reduction.set_skip_nan(how.skip_nan() && op != v1::OP_COUNT_NONZERO);
  if (op == v1::OP_STD) reduction.set_correction(how.correction());
  if (op == v1::OP_MEAN || op == v1::OP_STD || op == v1::OP_L2NORM || op == v1::OP_QUANTILE) {
    reduction.set_out_dtype(v1::DATA_TYPE_FLOAT64);
  }
  if (op == v1::OP_QUANTILE)
    reduction.mutable_q()->Assign(command.quantiles.begin(), command.quantiles.end());
  return reduction;
}

Scalar GreaterMagnitude(const Scalar& min, const Scalar& max) {
  if (!min.is_float()) return Scalar::Integer(std::max(-min.integer(), max.integer()));
  return Scalar::Float(std::fmax(std::fabs(min.ToDouble()), std::fabs(max.ToDouble())));
}

// `task` is the position of the tensor's first result.
absl::StatusOr<Statistics> Collect(const View& view, const Command& command,
                                   const v1::BatchReduceResponse& response, int task) {
  Statistics statistics;
  statistics.quantiles.resize(command.quantiles.size());
  for (const v1::Op op : OpsFor(view, command)) {
    for (int64_t i = 0; op == v1::OP_QUANTILE && i < std::ssize(command.quantiles); ++i) {
      TR_ASSIGN_OR_RETURN(statistics.quantiles[i], ValueOf(response.results(task), i));
    }
    TR_ASSIGN_OR_RETURN(const Scalar x, ValueOf(response.results(task++)));
    const auto count = static_cast<int64_t>(x.is_float() ? 0 : x.integer());
    if (op == v1::OP_MIN) statistics.min = x;
    if (op == v1::OP_MAX) statistics.max = x;
    if (op == v1::OP_MEAN) statistics.mean = x;
    if (op == v1::OP_STD) statistics.deviation = x;
    if (op == v1::OP_L2NORM) statistics.norm = x;
    if (op == v1::OP_COUNT_NONZERO) statistics.zeros = view.size() - count;
    if (op == v1::OP_COUNT_NAN) statistics.nans = count;
    if (op == v1::OP_COUNT_INF) statistics.infinities = count;
  }
  if (statistics.min) statistics.absmax = GreaterMagnitude(*statistics.min, *statistics.max);
  return statistics;
}

// Returns the position of the input's first task.
absl::StatusOr<int> AddTasks(const Input& input, const Command& command, Session& session,
                             v1::BatchReduceRequest& batch) {
  TR_ASSIGN_OR_RETURN(v1::Tensor tensor, input.Load());
  const int first = batch.tasks_size();
  for (const v1::Op op : OpsFor(*input.view, command)) {
    v1::BatchReduceRequest::Task& task = *batch.add_tasks();
    task.set_input(batch.inputs_size());
    *task.mutable_request()->mutable_reduction() = ReductionFor(op, command);
  }
  if (!command.quantiles.empty()) session.Lend(tensor);
  if (batch.tasks_size() > first) *batch.add_inputs() = std::move(tensor);
  return first;
}

int64_t BytesOf(const Input& input) { return input.view.ok() ? SpanBytes(*input.view) : 0; }

// One for each input. A tensor that can't be read has an error that names it, and stops no other,
// but a file that changes stops all.
absl::StatusOr<std::vector<absl::StatusOr<Statistics>>> Measure(const std::vector<Input>& inputs,
                                                                const Command& command,
                                                                Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  int64_t total = 0;
  for (const Input& input : inputs) total += BytesOf(input);

  std::vector<absl::StatusOr<Statistics>> all;
  int calls = 0;
  for (int64_t done = 0; all.size() < inputs.size(); ++calls) {
    v1::BatchReduceRequest batch;
    std::vector<absl::StatusOr<int>> first_tasks;
    int64_t bytes = 0;
    for (size_t i = all.size(); i < inputs.size() && first_tasks.size() < kBatchTensors; ++i) {
      if (bytes > 0 && bytes + BytesOf(inputs[i]) > kBatchBytes) break;
      bytes += BytesOf(inputs[i]);
      first_tasks.push_back(AddTasks(inputs[i], command, session, batch));
    }
    v1::BatchReduceResponse response;
    if (!batch.tasks().empty()) {
      TR_ASSIGN_OR_RETURN(
          response,
          client.BatchReduce(batch, session.Watched(nullptr, done, total - done - bytes)));
    }
    TR_RETURN_IF_ERROR(session.TakeBack());
    if (response.results_size() != batch.tasks_size())
      return absl::InternalError("the reply lacks results");
    done += bytes;

    for (const absl::StatusOr<int>& first : first_tasks) {
      const Input& input = inputs[all.size()];
      if (!first.ok()) {
        all.emplace_back(first.status());
        continue;
      }
      const absl::StatusOr<Statistics> statistics = Collect(*input.view, command, response, *first);
      all.push_back(statistics.ok() ? statistics : About(input.name, statistics.status()));
    }
    // The rows before a change would be of one version of the file, and those after of another.
    for (const absl::StatusOr<Statistics>& one : absl::MakeSpan(all).last(first_tasks.size())) {
      if (absl::IsAborted(one.status())) return one.status();
    }
  }
  if (calls > 1) TR_RETURN_IF_ERROR(CheckAllWatches());
  return all;
}

std::vector<Cell> RowOf(const std::string& name, const Input& input, const Statistics& s) {
  const View& view = *input.view;
  const std::string_view dtype =
      input.widened_from.empty() ? Name(view.dtype()) : input.widened_from;
  std::vector<Cell> row = {
      Cell::Text(name),          Cell::Text(dtype),      Cell::Shape(view.shape()),
      Cell::Number(s.min),       Cell::Number(s.max),    Cell::Number(s.mean),
      Cell::Number(s.deviation), Cell::Number(s.absmax), Cell::Number(s.norm),
      Cell::Integer(s.zeros),    Cell::Integer(s.nans),  Cell::Integer(s.infinities)};
  for (const std::optional<Scalar>& quantile : s.quantiles) row.push_back(Cell::Number(quantile));
  return row;
}

absl::Status Stats(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const std::vector<Input> inputs, OpenInputs(command, session));
  TR_RETURN_IF_ERROR(CheckOutput(command, 1));
  TR_ASSIGN_OR_RETURN(const std::vector<absl::StatusOr<Statistics>> all,
                      Measure(inputs, command, session));
  if (all.size() == 1) TR_RETURN_IF_ERROR(all.front().status());

  Table table = {{"name", "dtype", "shape", "min", "max", "mean", "std", "absmax", "norm", "zeros",
                  "nans", "infs"}};
  std::vector<std::string> quantile_columns(command.quantiles.size());
  std::ranges::transform(command.quantiles, quantile_columns.begin(),
                         [](double q) { return std::format("q{}", q); });
  table.columns.insert(table.columns.end(), quantile_columns.begin(), quantile_columns.end());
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
  if (!not_finite.empty()) return Verdict(absl::StrCat("not finite: ", not_finite.size(), of_all));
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
          "zeros, NaNs and infinities. Each byte is read once, but for --quantiles. A NaN makes "
          "the six statistics NaN, "
          "unless --skip-nan is given. --output takes a .csv or .json file.",
      .options = kInputOptions + kOutputOptions +
                 "--check-finite --skip-nan --correction --quantiles --connections",
      .examples = {"stats model.safetensors --check-finite",
                   "stats checkpoint/ --tensor '*.mlp.*' -o stats.csv",
                   "stats --server-file model.safetensors --server 127.0.0.1:50051 --json"},
      .check = CheckOutputFormat,
      .run = Stats,
  };
}

}  // namespace tensorreduce::cli
