#include "kernels/order/edges.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>

#include "kernels/order/bins.h"

namespace tensorreduce {
namespace {

// x86's long double holds every element and every edge.
static_assert(LDBL_MANT_DIG >= 64);
long double Exactly(Scalar x) {
  return x.is_float() ? x.ToDouble() : static_cast<long double>(x.integer());
}

// The least key whose value is not below `edge`, or that is above it.
std::optional<uint64_t> FirstKey(const KeyValues& values, double edge, bool above) {
  const Ordering<uint64_t>& order = values.order;
  const uint64_t last = values.dtype == DType::kBool ? order.unit() : order.span;
  const auto passes = [&](uint64_t key) {
    const long double value = Exactly(values(key));
    return above ? value > edge : value >= edge;
  };
  if (passes(0)) return 0;
  if (!passes(last)) return std::nullopt;
  // The edge now lies within the dtype's range, so its rounded key is at most a few off.
  uint64_t bits = 0;
  if (!Scalar::Float(IsFloat(values.dtype) ? edge : std::ceil(edge)).Store(values.dtype, &bits))
    return last;
  uint64_t key = order.Key(bits << order.spare);
  while (!passes(key)) key += order.unit();
  while (passes(key - order.unit())) key -= order.unit();
  return key;
}

// Whether arithmetic finds an edge of every key's bin.
template <typename Word>
bool CanGuess(const Elements& elements, const Edges& edges, absl::Span<const uint64_t> starts) {
  const Ordering<Word> order(elements);
  const EdgeGuess<Word> nearest(elements, edges);
  const auto guess = [&](uint64_t key) {
    return static_cast<int>(nearest(order.Decode(NarrowKey<Word>(key)), NarrowKey<Word>(key)));
  };
  for (int bin = 0; bin <= edges.top; ++bin) {
    if (bin < edges.top && starts[bin] == starts[bin + 1]) continue;
    const uint64_t last = bin < edges.top ? starts[bin + 1] - WideKey(order.unit()) : edges.last;
    if (guess(starts[bin]) < bin || guess(last) > bin + 1) return false;
  }
  return true;
}

}  // namespace

std::vector<double> EvenEdges(double low, double high, int64_t bins) {
  const double scale = std::isfinite(high - low) ? 1 : 2;
  const double step = (high / scale - low / scale) / static_cast<double>(bins);
  std::vector<double> edges(bins + 1, high);
  for (int64_t i = 0; i < bins; ++i)
    edges[i] = std::min((static_cast<double>(i) * step + low / scale) * scale, high);
  return edges;
}

std::vector<double> EdgesAround(Scalar least, Scalar greatest, int64_t bins) {
  double low = least.ToDouble();
  double high = greatest.ToDouble();
  if (low > Exactly(least)) low = std::nextafter(low, -DBL_MAX);
  if (high < Exactly(greatest)) high = std::nextafter(high, DBL_MAX);
  if (low == high) {
    const double half = std::max(0.5, std::fabs(low) * DBL_EPSILON * static_cast<double>(bins));
    low = std::max(low - half, -DBL_MAX);
    high = std::min(high + half, DBL_MAX);
  }
  return EvenEdges(low, high, bins);
}

Edges KeysOfEdges(const Elements& elements, absl::Span<const double> edges,
                  std::vector<uint64_t>& table) {
  const Elements plain = elements.Unmapped();
  const KeyValues values(plain);
  const std::optional<uint64_t> first = FirstKey(values, edges.front(), /*above=*/false);
  const std::optional<uint64_t> beyond = FirstKey(values, edges.back(), /*above=*/true);
  if (!first || first == beyond) return {};
  const uint64_t greatest = values.dtype == DType::kBool ? values.order.unit() : values.order.span;
  Edges keys = {*first, beyond ? *beyond - values.order.unit() : greatest};
  table.clear();
  for (const double edge : edges.first(edges.size() - 1)) {
    const std::optional<uint64_t> key = FirstKey(values, edge, /*above=*/false);
    if (!key || *key > keys.last) break;
    table.push_back(*key);
  }
  keys.top = static_cast<int>(table.size()) - 1;
  keys.scale = static_cast<double>(edges.size() - 1) / (edges.back() - edges.front());
  keys.lead = static_cast<double>((Exactly(values(keys.first)) - edges.front()) * keys.scale);
  const auto can_guess = plain.key_bytes() == 8 ? CanGuess<uint64_t> : CanGuess<uint32_t>;
  if (!std::isfinite(keys.lead) || !can_guess(plain, keys, table)) keys.scale = 0;
  if (keys.scale == 0) keys.lead = 0;
  return keys;
}

}  // namespace tensorreduce
