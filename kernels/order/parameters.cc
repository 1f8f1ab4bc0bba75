#include "kernels/order/parameters.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"
#include "kernels/order/edges.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

absl::Status CheckOwners(const Reduction& reduction) {
  const Op op = reduction.op;
  const OrderParameters& given = reduction.order;
  const bool lists = op == Op::kQuantile || op == Op::kApproxQuantile;
  const bool one_value = op != Op::kTopK && op != Op::kHistogram;
  const struct {
    std::string_view field;
    bool set;
    bool taken;
  } fields[] = {
      {"q", !given.q.empty(), lists},
      {"keep_q_dim", given.keep_q_dim, lists},
      {"method", given.method != QuantileMethod::kLinear, op == Op::kQuantile || op == Op::kMedian},
      {"fraction", given.fraction != 0, op == Op::kTrimmedMean},
      {"k", given.k != 0, op == Op::kTopK},
      {"smallest", given.smallest, op == Op::kTopK},
      {"bins", given.bins != 0, op == Op::kHistogram},
      {"range", !given.range.empty(), op == Op::kHistogram},
      {"edges", !given.edges.empty(), op == Op::kHistogram},
      {"last_index", reduction.last_index, op != Op::kTopK},
      {"post", reduction.post != Function::kNone, one_value},
  };
  for (const auto& [field, set, taken] : fields) {
    if (set && !taken)
      return Invalid("reduction.%s is set, but %s doesn't take it", field, Name(op));
  }
  return absl::OkStatus();
}

absl::Status CheckQuantiles(const std::vector<double>& q) {
  if (q.empty() || std::ssize(q) > kMaxQuantiles)
    return Invalid("reduction.q has %d quantiles; it must have 1 to %d", q.size(), kMaxQuantiles);
  for (const double one : q) {
    if (std::isnan(one) || one < 0 || one > 1)
      return Invalid("reduction.q holds %.17g; a quantile must be from 0 to 1", one);
  }
  return absl::OkStatus();
}

absl::Status ResolveBins(OrderParameters& given) {
  std::vector<double>& edges = given.edges;
  if (!edges.empty()) {
    if (given.bins != 0 || !given.range.empty())
      return Invalid("reduction.edges excludes `bins` and `range`; give one or the other");
    given.bins = std::ssize(edges) - 1;
  }
  if (given.bins < 1 || given.bins > kMaxBins)
    return Invalid("the histogram has %d bins; it must have 1 to %d", given.bins, kMaxBins);
  for (size_t i = 0; i < edges.size(); ++i) {
    if (std::isnan(edges[i])) return Invalid("reduction.edges[%d] is NaN", i);
    if (i > 0 && edges[i] < edges[i - 1])
      return Invalid(
          "reduction.edges[%d] is %.17g, below the %.17g before it; edges must be sorted", i,
          edges[i], edges[i - 1]);
  }
  if (given.range.empty()) return absl::OkStatus();
  if (given.range.size() != 2)
    return Invalid("reduction.range has %d numbers; it must have two", given.range.size());
  const double low = given.range[0];
  const double high = given.range[1];
  if (!std::isfinite(low) || !std::isfinite(high) || low > high)
    return Invalid(
        "reduction.range is %.17g to %.17g; both must be finite, and the first not the greater",
        low, high);
  edges = EdgesAround(Scalar::Float(low), Scalar::Float(high), given.bins);
  given.range.clear();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OrderParameters> ResolveParameters(const Reduction& reduction) {
  TR_RETURN_IF_ERROR(CheckOwners(reduction));
  const Op op = reduction.op;
  OrderParameters given = reduction.order;
  if (op == Op::kMedian) given.q = {0.5};
  if (op == Op::kQuantile || op == Op::kApproxQuantile) TR_RETURN_IF_ERROR(CheckQuantiles(given.q));
  if (op == Op::kHistogram) TR_RETURN_IF_ERROR(ResolveBins(given));
  if (std::isnan(given.fraction) || given.fraction < 0 || given.fraction >= 0.5)
    return Invalid("reduction.fraction is %.17g; it must be at least 0 and less than 0.5",
                   given.fraction);
  if (op == Op::kTopK && (given.k < 1 || given.k > kMaxTop))
    return Invalid("reduction.k is %d; it must be from 1 to %d", given.k, kMaxTop);
  given.keep_q_dim = given.keep_q_dim || given.q.size() > 1;
  return given;
}

}  // namespace tensorreduce
