// What a StateHeader says of an order statistic.

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/state/state.h"

namespace tensorreduce {
namespace {

// The output's dim that has each output's several results, if it has one. Only top-k's takes the
// place of a reduced dim.
std::optional<int> ResultDim(const StateHeader& header) {
  const DimMask reduced = header.footprint.reduced;
  if (header.op == Op::kTopK && reduced != 0) return std::countr_zero(reduced);
  if (header.op == Op::kTopK || header.op == Op::kHistogram)
    return header.finishing.keepdim ? header.footprint.rank()
                                    : static_cast<int>(header.footprint.kept_shape.size());
  return header.order && header.order->keep_q_dim ? std::optional(0) : std::nullopt;
}

int64_t WidthOf(const StateHeader& header) {
  const OrderParameters& order = *header.order;
  return std::max({order.k, order.bins, static_cast<int64_t>(order.q.size()), int64_t{1}});
}

}  // namespace

Extents StateHeader::output_shape() const {
  Extents shape = footprint.OutputShape(finishing.keepdim);
  const std::optional<int> dim = ResultDim(*this);
  if (!dim) return shape;
  if (op != Op::kTopK || !finishing.keepdim || footprint.reduced == 0)
    shape.insert(shape.begin() + *dim, 1);
  shape[*dim] = WidthOf(*this);
  return shape;
}

ResultAxis StateHeader::result_axis() const {
  const std::optional<int> dim = ResultDim(*this);
  if (!dim) return {};
  const Extents shape = output_shape();
  return {WidthOf(*this), ElementCount(absl::MakeSpan(shape).subspan(*dim + 1)).value_or(0)};
}

Elements StateHeader::elements() const {
  Elements elements = Elements::Of(SpecFor(0));
  elements.ranked = op == Op::kTopK;
  elements.descending = elements.ranked && !order->smallest;
  return elements;
}

Selection StateHeader::MakeSelection(std::vector<uint64_t>& table) const {
  const bool approximate = op == Op::kApproxQuantile;
  Selection selection = {{.kind = Ranking::Kind::kTrim, .pairs = 2, .q = order->fraction},
                         approximate,
                         result_axis(),
                         finishing.dtype,
                         finishing.post};
  if (op == Op::kTrimmedMean) return selection;
  const std::vector<double>& q = order->q;
  selection.ranking = {.method = approximate ? QuantileMethod::kLower : order->method,
                       .pairs = static_cast<int>(q.size()),
                       .q = q[0]};
  if (q.size() == 1) return selection;
  table.resize(2 * q.size());
  const auto places = absl::MakeSpan(table).subspan(q.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::sort(places, {}, [&](uint64_t place) { return q[place]; });
  for (size_t i = 0; i < q.size(); ++i) table[i] = std::bit_cast<uint64_t>(q[places[i]]);
  return selection;
}

}  // namespace tensorreduce
