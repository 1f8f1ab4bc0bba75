#include "client/internal/cut.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/internal/reply_size.h"
#include "kernels/ops/op.h"
#include "proto/convert.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

// A part's state crosses the wire twice, and the server holds all of them to merge.
constexpr int64_t kInputBytesPerStateByte = 16;
constexpr int64_t kStateBytesAlwaysSmall = int64_t{1} << 20;
constexpr int64_t kStateBytesNeverSmall = int64_t{16} << 20;

int64_t SpanBytes(const View& view) {
  return (view.span_end() - view.span_begin()) * SizeOf(view.dtype());
}

View Slab(const View& view, int dim, int64_t begin, int64_t end) {
  Extents origin(view.rank(), 0);
  Extents shape = view.shape();
  origin[dim] = begin;
  shape[dim] = end - begin;
  return view.Box(origin, shape);
}

bool HasSmallStates(const Cut& cut, const std::vector<bool>& reduced) {
  const View& view = cut.whole.view;
  int64_t outputs = 1;
  for (int d = 0; d < view.rank(); ++d) outputs *= reduced[d] ? 1 : view.shape()[d];
  const int64_t allowed = std::clamp(SpanBytes(view) / cut.parts() / kInputBytesPerStateByte,
                                     kStateBytesAlwaysSmall, kStateBytesNeverSmall);
  return outputs <= allowed / kMaxStateBytesPerOutput;
}

// Whether an accumulator that joins the first part's state ends as one that joins the result. A
// float does, and so does an integer that joins an integer sum.
bool AccumulatorMayJoinFirst(const v1::ReduceRequest& request, DType input) {
  const bool floats = IsFloat(input) || request.reduction().pre() != v1::FUNCTION_UNSPECIFIED;
  const absl::StatusOr<DType> prior = FromProto(request.accumulator().dtype(), "accumulator.dtype");
  const std::optional<Op> op = OpFromNumber(request.reduction().op());
  if (!op || !InfoOf(*op).Has(kContinues)) return false;
  const ResultRule result = InfoOf(*op).result;
  if (result == ResultRule::kBits || result == ResultRule::kBool || result == ResultRule::kInt64)
    return false;
  return floats || result == ResultRule::kReal ||
         (InfoOf(*op).Has(kSums) && prior.ok() && !IsFloat(*prior));
}

// Without a placement, merged states count indices on along the first reduced dimension.
bool NeedsPlacement(const v1::ReduceRequest& request, const Cut& cut,
                    const std::vector<bool>& reduced) {
  if (!OpHas(request.reduction().op(), kGivesIndex) || request.has_placement()) return false;
  for (int d = 0; d < cut.dim; ++d) {
    if (reduced[d] && cut.whole.view.shape()[d] > 1) return true;
  }
  return false;
}

bool WantsState(const v1::ReduceRequest& request) {
  return request.return_state() || request.omit_output();
}

// Each part yields a state, and the first takes the prior. Merge finishes as the first state says.
bool AskForStates(const Cut& cut, const std::vector<bool>& reduced,
                  std::vector<v1::ReduceRequest>& parts) {
  const View& view = cut.whole.view;
  const v1::ReduceRequest& first = parts.front();
  if (!HasSmallStates(cut, reduced)) return false;
  if (first.has_accumulator() && !AccumulatorMayJoinFirst(first, view.dtype())) return false;
  const bool place = NeedsPlacement(first, cut, reduced);
  // Placed states don't mix with the caller's unplaced ones.
  if (place && (first.has_state() || WantsState(first))) return false;

  for (v1::ReduceRequest& part : parts) {
    part.set_omit_output(true);
    if (&part != &first) {
      part.clear_prior();
      part.clear_clear();
    }
    if (!place) continue;
    v1::Placement& placement = *part.mutable_placement();
    placement.mutable_origin()->resize(view.rank(), 0);
    placement.mutable_full_shape()->Assign(view.shape().begin(), view.shape().end());
  }
  return true;
}

// Each part takes its share of the accumulator. States are opaque, so they can't be cut or joined.
bool AskForOutputs(const Cut& cut, int kept_before, std::vector<v1::ReduceRequest>& parts) {
  const v1::ReduceRequest& first = parts.front();
  if (first.has_state() || WantsState(first)) return false;
  if (!first.has_accumulator()) return true;

  absl::StatusOr<Tensor> accumulator = FromProto(first.accumulator(), "accumulator");
  if (!accumulator.ok() || accumulator->view.size() == 0) return false;
  const View& view = accumulator->view;
  const int dim = view.rank() == cut.whole.view.rank() ? cut.dim : kept_before;
  if (dim >= view.rank() || view.shape()[dim] != cut.bounds.back()) return false;
  const Cut shares = {*std::move(accumulator), dim, cut.bounds};
  for (int i = 0; i < cut.parts(); ++i) *parts[i].mutable_accumulator() = shares.Part(i);
  return true;
}

bool MovePlacements(const Cut& cut, std::vector<v1::ReduceRequest>& parts) {
  for (int i = 0; i < cut.parts() && parts[i].has_placement(); ++i) {
    auto& origin = *parts[i].mutable_placement()->mutable_origin();
    if (origin.size() != cut.whole.view.rank() ||
        __builtin_add_overflow(origin[cut.dim], cut.bounds[i], &origin[cut.dim])) {
      return false;
    }
  }
  return true;
}

absl::StatusOr<v1::Tensor> Concatenate(const std::vector<v1::ReduceResponse>& responses, int dim) {
  v1::Tensor joined = responses.front().output();
  absl::Cord bytes;
  int64_t size = 0;
  for (const v1::ReduceResponse& response : responses) {
    TR_ASSIGN_OR_RETURN(const Tensor part, FromProto(response.output(), "output"));
    if (dim >= part.view.rank() || part.view.size() == 0) {
      return absl::InternalError("the server's output has the wrong shape");
    }
    size += part.view.shape()[dim];
    bytes.Append(part.data);
  }
  joined.set_shape(dim, size);
  const int64_t rows = *ElementCount(absl::MakeConstSpan(joined.shape().data(), dim));
  if (rows == 1) {
    joined.set_data(bytes);
    return joined;
  }

  std::string woven(bytes.size(), '\0');
  size_t column = 0;
  for (const v1::ReduceResponse& response : responses) {
    absl::Cord part = response.output().data();
    const std::string_view flat = part.Flatten();
    const size_t width = flat.size() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      flat.copy(&woven[row * (woven.size() / rows) + column], width, row * width);
    }
    column += width;
  }
  joined.set_data(absl::Cord(std::move(woven)));
  return joined;
}

// The parts ran side by side, so each time is the longest.
v1::Execution JoinExecutions(const std::vector<v1::ReduceResponse>& responses) {
  v1::Execution joined = responses.front().execution();
  joined.set_plan(absl::StrCat(joined.plan(), " (the first of ", responses.size(), " parts)"));
  for (const v1::ReduceResponse& response : responses) {
    const v1::Execution& part = response.execution();
    joined.set_queue_seconds(std::max(joined.queue_seconds(), part.queue_seconds()));
    joined.set_transfer_seconds(std::max(joined.transfer_seconds(), part.transfer_seconds()));
    joined.set_compute_seconds(std::max(joined.compute_seconds(), part.compute_seconds()));
  }
  return joined;
}

}  // namespace

v1::Tensor Cut::Part(int i) const {
  const View view = Slab(whole.view, dim, bounds[i], bounds[i + 1]);
  const int64_t begin = view.span_begin();
  return ToProto(Tensor{view.WithoutPrefix(begin),
                        whole.data.Subcord(begin * SizeOf(view.dtype()), SpanBytes(view))});
}

int LanesFor(int64_t bytes, const ClientOptions& options) {
  return std::min<int64_t>(options.connections,
                           bytes / std::max<int64_t>(options.min_part_bytes, 1));
}

std::optional<Cut> CutInput(const v1::Tensor& input, const ClientOptions& options) {
  if (LanesFor(input.data().size(), options) < 2) return std::nullopt;
  absl::StatusOr<Tensor> whole = FromProto(input, "input");
  if (!whole.ok() || whole->view.size() < 2) return std::nullopt;
  const View view = whole->view;
  const auto outermost =
      std::ranges::max_element(view.strides(), {}, [](int64_t stride) { return std::abs(stride); });
  const int dim = outermost - view.strides().begin();
  const int64_t size = view.shape()[dim];
  const int64_t parts = std::min<int64_t>(size, LanesFor(SpanBytes(view), options));
  if (parts < 2) return std::nullopt;

  Cut cut = {*std::move(whole), dim, {0}};
  int64_t sent = 0;
  for (int64_t i = 0; i < parts; ++i) {
    cut.bounds.push_back(cut.bounds[i] + size / parts + (i < size % parts ? 1 : 0));
    sent += SpanBytes(Slab(view, dim, cut.bounds[i], cut.bounds[i + 1]));
  }
  if (sent > SpanBytes(view) + SpanBytes(view) / 8) return std::nullopt;
  return cut;
}

std::optional<CutReduction> CutReduction::Plan(const v1::ReduceRequest& request, const Cut& cut) {
  const auto reduced = ReducedDims(request.reduction(), cut.whole.view.rank());
  // An order statistic has no state, or results that don't just follow each other. Operands
  // would have to be cut too.
  if (!reduced || OpHas(request.reduction().op(), kOrders) || request.has_operands())
    return std::nullopt;
  CutReduction plan;
  plan.parts_.assign(cut.parts(), request);
  for (v1::ReduceRequest& part : plan.parts_) part.clear_input();

  if ((*reduced)[cut.dim]) {
    if (!AskForStates(cut, *reduced, plan.parts_)) return std::nullopt;
    plan.merge_.set_return_state(request.return_state());
    plan.merge_.set_omit_output(request.omit_output());
  } else {
    const int kept_before = std::count(reduced->begin(), reduced->begin() + cut.dim, false);
    if (!AskForOutputs(cut, kept_before, plan.parts_)) return std::nullopt;
    plan.output_dim_ = request.reduction().keepdim() ? cut.dim : kept_before;
  }
  if (!MovePlacements(cut, plan.parts_)) return std::nullopt;
  return plan;
}

absl::StatusOr<v1::ReduceResponse> CutReduction::Join(
    const std::vector<v1::ReduceResponse>& responses, Merger merge) const {
  v1::ReduceResponse joined;
  *joined.mutable_execution() = JoinExecutions(responses);
  if (output_dim_) {
    TR_ASSIGN_OR_RETURN(*joined.mutable_output(), Concatenate(responses, *output_dim_));
    return joined;
  }
  v1::MergeRequest request = merge_;
  for (const v1::ReduceResponse& response : responses) *request.add_states() = response.state();
  TR_ASSIGN_OR_RETURN(const v1::MergeResponse merged, merge(std::move(request)));
  if (merged.has_output()) *joined.mutable_output() = merged.output();
  if (merged.has_state()) *joined.mutable_state() = merged.state();
  return joined;
}

}  // namespace tensorreduce::client_internal
