#include "kernels/jobs/order_job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/jobs/order_states.h"
#include "kernels/order/edges.h"
#include "kernels/state/order_cells.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// The greatest of the groups' float64 ends if `side` is 1, and the least if it is -1.
double Outermost(std::string_view ends, double side, const StateHeader& header) {
  double end = NAN;
  for (size_t at = 0; at < ends.size(); at += sizeof end)
    end = std::fmax(end, side * LoadAs<double>(&ends[at]));
  // It may be an integer that was rounded.
  const bool rounded = std::fabs(end) >= 0x1p53 && std::fabs(end) <= 0x1p65 &&
                       (header.binned || !IsFloat(header.mapped_dtype()));
  return side * (rounded ? std::nextafter(end, INFINITY) : end);
}

}  // namespace

Layout LayoutOfBox(const ReduceJob& job, const View& box, const Extents& origin) {
  const Numbering& numbering = job.numbering();
  Layout layout = {.offset = box.offset(), .index_offset = numbering.offset};
  Dims reduced;
  int64_t outputs = 1;
  for (int d = box.rank() - 1; d >= 0; --d) {
    if ((job.header().reduced() >> d & 1) != 0) {
      reduced.push_back(
          {box.shape()[d], box.strides()[d], numbering.steps.empty() ? 0 : numbering.steps[d]});
      layout.index_offset += origin[d] * reduced.back().step;
    } else {
      layout.kept.push_back({box.shape()[d], box.strides()[d], outputs});
      layout.output_offset += origin[d] * outputs;
      outputs *= job.input().shape()[d];
    }
  }
  // Top-k breaks its ties by the order of the dims.
  const bool ranked = job.header().op == Op::kTopK;
  if (!ranked) layout.reduced = reduced;
  layout = Normalized(std::move(layout));
  if (ranked) layout.reduced = Merged(reduced);
  return layout;
}

OrderJob::OrderJob(ReduceJob job) : job_(std::move(job)) {
  if (job_.input().size() > 0 && job_.separable() && !NeedsRange(job_)) task_ = TaskFor(job_);
}

absl::StatusOr<Outcome> OrderJob::RunInto(Lease& lease, const std::byte* input,
                                          const OrderOutput& output) const {
  if (task_) {
    TR_RETURN_IF_ERROR(lease.Order(*task_, input, output));
    if (job_.header().op != Op::kHistogram) return Outcome{};
    return Outcome{.second_output = EdgesOf(job_.header())};
  }
  if (NeedsRange(job_)) {
    TR_ASSIGN_OR_RETURN(ReduceJob ranged, WithRange(job_, lease, input));
    return OrderJob(std::move(ranged)).RunInto(lease, input, output);
  }
  OrderStates states(job_);
  if (job_.input().size() > 0)
    TR_RETURN_IF_ERROR(states.Add(lease, job_.input(), Extents(job_.input().rank(), 0), input));
  return std::move(states).Finish();
}

OrderTask TaskFor(const ReduceJob& job, const View& box, const Extents& origin) {
  const StateHeader& header = job.header();
  OrderTask task = {header.elements(), LayoutOfBox(job, box, origin)};
  // The box is then one that they have formed.
  if (job.operands().any()) {
    task.elements.dtype = task.elements.key_dtype = box.dtype();
    task.elements.pre = Function::kNone;
    task.elements.skip_nan = true;
  }
  if (header.op == Op::kTopK) {
    Top top = {header.result_axis(), header.finishing.dtype};
    top.axis.width = std::min(top.axis.width, SizeOf(task.layout.reduced));
    task.what = top;
  } else if (header.op == Op::kHistogram) {
    task.what =
        Counting{KeysOfEdges(task.elements, header.order->edges, task.table), header.order->bins};
  } else {
    task.what = header.MakeSelection(task.table);
  }
  return task;
}

OrderTask TaskFor(const ReduceJob& job) {
  OrderTask task = TaskFor(job, job.input(), Extents(job.input().rank(), 0));
  if (auto* const counting = std::get_if<Counting>(&task.what))
    counting->fresh = job.size().elements;
  return task;
}

std::string ToString(const ReduceJob& job, const Layout& layout) {
  return absl::StrCat(Name(job.header().op), " ", ToString(layout));
}

absl::StatusOr<HostBytes> FetchOrder(Lease& lease, const OrderTask& task, const std::byte* input,
                                     int64_t result_bytes, int64_t indices) {
  const int64_t indices_at = RoundUp(result_bytes, sizeof(int64_t));
  HostBytes host(indices > 0 ? indices_at + indices * int64_t{sizeof(int64_t)} : result_bytes);
  // Not OutputFor, which may be host memory that a GPU can't count in.
  TR_ASSIGN_OR_RETURN(std::byte* const output, lease.Reserve(host.size()));
  TR_RETURN_IF_ERROR(lease.Order(
      task, input,
      {output, indices > 0 ? reinterpret_cast<int64_t*>(output + indices_at) : nullptr}));
  TR_RETURN_IF_ERROR(lease.Download(output, host.span()));
  return host;
}

bool NeedsRange(const ReduceJob& job) {
  return job.header().histogram() != nullptr && job.header().histogram()->edges.empty();
}

std::array<ReduceJob, 2> RangeJobs(const ReduceJob& job) {
  const Function pre = job.header().pre;
  const auto end = [&](Op op) {
    Reduction reduction = {.op = op, .skip_nan = true, .pre = pre};
    if (pre != Function::kNone || job.operands().any()) reduction.out_dtype = DType::kFloat64;
    ReduceOptions options = {.operands = job.operands()};
    options.operands.of[kWeights].reset();
    return ReduceJob::Create(job.input(), reduction, options).value();
  };
  return {end(Op::kMin), end(Op::kMax)};
}

absl::StatusOr<ReduceJob> WithRange(ReduceJob job,
                                    const std::array<absl::StatusOr<Outcome>, 2>& ends) {
  // As in NumPy, when there are no numbers.
  std::array range = {Scalar::Float(0), Scalar::Float(1)};
  for (size_t i = 0; i < ends.size() && job.input().size() > 0; ++i) {
    TR_RETURN_IF_ERROR(ends[i].status());
    const auto& [view, data] = *ends[i]->output;
    const std::string bytes(data);
    Scalar end = Scalar::Load(view.dtype(), bytes.data());
    if (job.operands().any()) end = Scalar::Float(Outermost(bytes, i == 0 ? -1 : 1, job.header()));
    if (std::isinf(end.ToDouble())) {
      return absl::InvalidArgumentError(
          "the input holds an infinity, so no even bins reach over all of it; give a range");
    }
    if (!end.is_nan()) range[i] = end;
  }
  job.SetEdges(EdgesAround(range[0], range[1], job.header().histogram()->bins));
  return job;
}

absl::StatusOr<ReduceJob> WithRange(const ReduceJob& job, Lease& lease, const std::byte* input) {
  const auto [least, greatest] = RangeJobs(job);
  return WithRange(job, {least.Run(lease, input), greatest.Run(lease, input)});
}

}  // namespace tensorreduce
