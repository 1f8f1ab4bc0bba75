// reducectl bench

#include <algorithm>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "client/cli/commands/load.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/inputs.h"
#include "client/cli/rendering/table.h"
#include "proto/convert.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 36;

bool MakesItsInput(const Command& command) { return SourceName(command).empty(); }

absl::Status CheckMadeInput(const Command& command) {
  if (!MakesItsInput(command)) return absl::OkStatus();
  if (!command.view.empty() || !command.tensors.empty()) {
    return absl::InvalidArgumentError("--view and --tensor need a FILE");
  }
  const Extents shape = command.read.shape.value_or(Extents());
  if (absl::c_any_of(shape, [](int64_t size) { return size < 0; }) ||
      ElementCount(shape).value_or(kMostElements + 1) > kMostElements) {
    return absl::InvalidArgumentError(
        "without a FILE, --shape takes sizes of 0 or more, and at most 2^36 elements");
  }
  return absl::OkStatus();
}

// Zeros and ones. One block stands for all of the buffer, so any size takes little memory.
Input MakeInput(const Command& command) {
  const View view = View::Dense(command.read.dtype.value_or(DType::kFloat32),
                                command.read.shape.value_or(Extents{1024}));
  const size_t bytes = SpanBytes(view);
  const size_t size = SizeOf(view.dtype());
  std::string block(std::min<size_t>(bytes, 1 << 20), '\0');
  for (size_t at = 0; at < block.size(); at += 3 * size) {
    static_cast<void>(Scalar::Integer(1).Store(view.dtype(), &block[at]));
  }
  const absl::Cord shared(std::move(block));
  absl::Cord data;
  while (data.size() < bytes) data.Append(shared.Subcord(0, bytes - data.size()));
  return {"", view, [tensor = ToProto(Tensor{view, data})](const View&) { return tensor; }};
}

absl::Status Bench(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Input input,
                      MakesItsInput(command) ? MakeInput(command) : OpenOneInput(command, session));
  v1::ReduceRequest request;
  TR_ASSIGN_OR_RETURN(*request.mutable_input(), input.Load());
  *request.mutable_reduction() = command.reduction;
  if (command.reduction.op() == v1::OP_UNSPECIFIED) request.mutable_reduction()->set_op(v1::OP_SUM);

  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  // Connects and warms up, outside the timing.
  TR_ASSIGN_OR_RETURN(const v1::ReduceResponse first, client.Reduce(request));
  Load load = {.threads = static_cast<int>(command.concurrency)};
  if (command.calls) load.calls = *command.calls;
  if (command.duration || !command.calls)
    load.duration = command.duration.value_or(absl::Seconds(3));
  TR_ASSIGN_OR_RETURN(const Timings timings,
                      RunLoad(load, [&] { return client.Reduce(request).status(); }));

  const int64_t bytes = input.view->size() * SizeOf(input.view->dtype());
  const int64_t calls = std::ssize(timings.call_seconds);
  const double rate = static_cast<double>(calls) / timings.total_seconds;
  const auto milliseconds = [&](int percent) {
    return Cell::Float(timings.Percentile(percent) * 1e3);
  };
  const Table report = {
      {"op", "dtype", "shape", "backend", "concurrency", "calls", "seconds", "calls_per_s",
       "gb_per_s", "p50_ms", "p90_ms", "p99_ms", "max_ms"},
      {{Cell::Text(NameOf(OpNames(), request.reduction().op())),
        Cell::Text(Name(input.view->dtype())), Cell::Shape(input.view->shape()),
        Cell::Text(first.execution().backend()), Cell::Integer(command.concurrency),
        Cell::Integer(calls), Cell::Float(timings.total_seconds), Cell::Float(rate),
        Cell::Float(rate * static_cast<double>(bytes) / 1e9), milliseconds(50), milliseconds(90),
        milliseconds(99), milliseconds(100)}}};
  session.out() << RenderRecord(report, PrintedFormat(command.json, command.csv));
  return absl::OkStatus();
}

}  // namespace

Subcommand BenchSubcommand() {
  return {
      .name = "bench",
      .operands = "[FILE]",
      .summary = "Repeat a reduction; report the rate and percentiles",
      .details =
          "Without an input it makes one of --dtype and --shape, by default 1,024 float32. The "
          "default --op is sum. Each caller waits for its reply before it calls again, and the "
          "first "
          "failure ends the run.",
      .options = kInputOptions + kFinishingOptions + kPrintingOptions +
                 "--op --dim --calls --duration --concurrency --connections",
      .examples = {"bench --concurrency 8 --duration 10 --server 127.0.0.1:50051",
                   "bench --op var --dtype bfloat16 --shape 4096,4096 --dim 1 --calls 100",
                   "bench --stored x --json --server 127.0.0.1:50051"},
      .check = CheckMadeInput,
      .run = Bench,
  };
}

}  // namespace tensorreduce::cli
