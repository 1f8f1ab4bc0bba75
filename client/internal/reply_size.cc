#include "client/internal/reply_size.h"

#include <algorithm>

namespace tensorreduce::client_internal {
namespace {

constexpr double kMaxElementBytes = 8;

bool HasStoredView(const v1::Tensor& input) {
  return input.has_stored_tensor() && input.dtype() == v1::DATA_TYPE_UNSPECIFIED;
}

std::optional<double> ReduceBytes(const v1::Tensor& input, const v1::ReduceRequest& request) {
  const v1::Reduction& reduction = request.reduction();
  const bool keeps_dims = reduction.elementwise() || !reduction.dims().empty();
  if (HasStoredView(input) && keeps_dims) return std::nullopt;
  const v1::Operands& operands = request.operands();
  if (operands.has_by() && operands.groups() <= 0) return std::nullopt;
  double outputs = operands.has_by() ? static_cast<double>(operands.groups()) : 1;
  if (const auto reduced = ReducedDims(reduction, input.shape_size())) {
    for (int d = 0; d < input.shape_size(); ++d) {
      if (!(*reduced)[d]) outputs *= input.shape(d);
    }
  }
  const bool has_state = request.return_state() || request.omit_output();
  outputs *= static_cast<double>(
      std::max<int64_t>({1, 2 * std::min<int64_t>(reduction.k(), 1 << 30), reduction.bins(),
                         reduction.edges_size(), reduction.q_size()}));
  return outputs * (kMaxElementBytes + (has_state ? kMaxStateBytesPerOutput : 0));
}

std::optional<double> ScanBytes(const v1::Tensor& input) {
  if (HasStoredView(input)) return std::nullopt;
  double bytes = kMaxElementBytes;
  for (const int64_t size : input.shape()) bytes *= size;
  return bytes;
}

std::optional<double> BatchBytes(const v1::BatchReduceRequest& request) {
  double sum = 0;
  for (const auto& task : request.tasks()) {
    if (task.input() < 0 || task.input() >= request.inputs_size()) continue;
    const std::optional<double> bytes = ReduceBytes(request.inputs(task.input()), task.request());
    if (!bytes) return std::nullopt;
    sum += *bytes;
  }
  return sum;
}

// An output is no larger than the state that it comes from, unless that holds no element.
double MergeBytes(const v1::MergeRequest& request) {
  double largest = 0;
  for (const v1::State& state : request.states()) {
    largest = std::max<double>(largest, state.data().size());
  }
  return 2 * largest;
}

template <typename Request>
bool AsksForBuffers(const Request& request) {
  return request.return_output() || request.return_state();
}

}  // namespace

std::optional<std::vector<bool>> ReducedDims(const v1::Reduction& reduction, int rank) {
  std::vector<bool> reduced(rank, reduction.dims().empty() && !reduction.elementwise());
  for (const int dim : reduction.dims()) {
    if (dim < -rank || dim >= rank) return std::nullopt;
    reduced[dim < 0 ? dim + rank : dim] = true;
  }
  return reduced;
}

std::optional<double> ExpectedReplyBytes(const v1::StreamHeader& request) {
  if (request.has_reduce()) return ReduceBytes(request.reduce().input(), request.reduce());
  if (request.has_scan()) return ScanBytes(request.scan().input());
  if (request.has_merge()) return MergeBytes(request.merge());
  if (request.has_batch_reduce()) return BatchBytes(request.batch_reduce());
  if (request.get_stored_tensor().return_data() || AsksForBuffers(request.get_accumulator()) ||
      AsksForBuffers(request.reset_accumulator())) {
    return std::nullopt;
  }
  return 0;
}

}  // namespace tensorreduce::client_internal
