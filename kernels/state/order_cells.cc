#include "kernels/state/order_cells.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "kernels/order/results.h"
#include "kernels/state/sketch_cell.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

template <typename T>
absl::Span<T> ItemsOf(const StateHeader& header, OrderCells cells, int64_t output) {
  return {reinterpret_cast<T*>(cells.at(header, output)),
          header.cell_bytes(cells.count) / sizeof(T)};
}

void JoinTops(const StateHeader& header, OrderCells to, OrderCells later, int64_t outputs,
              int64_t shift) {
  const TopRank rank(header);
  std::vector<TopEntry> earlier;
  for (int64_t output = 0; output < outputs; ++output) {
    const auto joined = ItemsOf<TopEntry>(header, to, output);
    earlier.assign(joined.begin(), joined.end());
    const TopEntry* first = earlier.data();
    const TopEntry* second = ItemsOf<TopEntry>(header, later, output).data();
    for (TopEntry& entry : joined) {
      const TopEntry next = {second->value, second->index < 0 ? -1 : second->index + shift};
      const bool takes_next = rank(next) < rank(*first);
      entry = takes_next ? next : *first;
      ++(takes_next ? second : first);
    }
  }
}

bool IsValidTop(const State& state, absl::Span<const TopEntry> entries) {
  const StateHeader& header = state.header;
  return std::ranges::all_of(entries, [&](TopEntry entry) {
    uint64_t result = 0;
    return entry.index >= -1 && (header.placed || entry.index < state.count) &&
           Scalar::Load(WideDType(header), &entry.value).Store(header.finishing.dtype, &result);
  });
}

bool IsValidHistogram(absl::Span<const int64_t> counts, int64_t left) {
  return std::ranges::all_of(counts,
                             [&](int64_t count) { return count >= 0 && (left -= count) >= 0; });
}

void FinishTop(const StateHeader& header, OrderCells cells, std::byte* values, int64_t* indices) {
  const ResultAxis axis = header.result_axis();
  const DType dtype = header.finishing.dtype;
  const DType wide = WideDType(header);
  const Scalar nothing = IsFloat(wide) ? Scalar::Float(NAN) : Scalar::Integer(0);
  for (int64_t output = 0, outputs = header.outputs(); output < outputs; ++output) {
    for (int64_t place = 0; place < axis.width; ++place) {
      const TopEntry entry =
          cells.data != nullptr ? ItemsOf<TopEntry>(header, cells, output)[place] : TopEntry{0, -1};
      const int64_t at = axis.At(output, place);
      indices[at] = entry.index;
      [[maybe_unused]] const bool fits =
          (entry.index < 0 ? nothing : Scalar::Load(wide, &entry.value))
              .Store(dtype, values + at * SizeOf(dtype));
    }
  }
}

// Also those of the quantiles of no elements.
void FinishQuantiles(const StateHeader& header, OrderCells cells, std::byte* to) {
  std::vector<uint64_t> table;
  Selection selection = header.MakeSelection(table);
  selection.ranking.table = table.data();
  const SelectionResults results(header.elements(), selection, to);
  SketchCell::Buckets buckets;
  for (int64_t output = 0, outputs = header.outputs(); output < outputs; ++output) {
    if (cells.data != nullptr)
      SketchCell::Read(cells.at(header, output), header.cell_bytes(cells.count), buckets);
    int64_t valid = 0;
    int64_t nans = 0;
    for (const auto& [code, count] : buckets) (code != sketch::kNan ? valid : nans) += count;
    const bool nan = results.IsNan(valid, valid + nans);
    auto bucket = buckets.begin();
    int64_t before = 0;
    for (int i = 0; i < selection.axis.width; ++i) {
      const int64_t rank = nan ? 0 : selection.ranking.At(i, valid).lower;
      for (; !nan && before + bucket->second <= rank; ++bucket) before += bucket->second;
      results.Bucket(output, i, nan ? sketch::kNan : bucket->first);
    }
  }
}

// Sketches grow as they join, and their results can outgrow them.
absl::Status Charge(HostWork host, int64_t bytes) {
  if (host.Charge(bytes).ok()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "the sketches and their quantiles need more memory than is left for them; take fewer outputs "
      "at a time, or raise --max-memory-bytes");
}

}  // namespace

DType WideDType(const StateHeader& header) {
  const DType dtype = header.mapped_dtype();
  return IsFloat(dtype) ? DType::kFloat64 : IsSignedInteger(dtype) ? DType::kInt64 : DType::kUint64;
}

TopRank::TopRank(const StateHeader& header)
    : order_({WideDType(header), Function::kNone, WideDType(header), header.skip_nan, true,
              !header.order->smallest}) {}

void TopRank::Insert(TopEntry entry, absl::Span<TopEntry> best) const {
  if ((*this)(entry) >= (*this)(best.back())) return;
  auto* const place = std::ranges::upper_bound(best, (*this)(entry), {}, std::cref(*this));
  std::shift_right(place, best.end(), 1);
  *place = entry;
}

void ClearOrderCells(const StateHeader& header, OrderCells cells, int64_t outputs) {
  for (int64_t output = 0; output < outputs; ++output) {
    if (header.op == Op::kTopK) {
      std::ranges::fill(ItemsOf<TopEntry>(header, cells, output), TopEntry{0, -1});
    } else if (header.op == Op::kHistogram) {
      std::ranges::fill(ItemsOf<int64_t>(header, cells, output), 0);
    } else {
      SketchCell(cells.at(header, output), header.cell_bytes(cells.count)).Clear();
    }
  }
}

void JoinOrderCells(const StateHeader& header, OrderCells to, OrderCells later, int64_t outputs,
                    int64_t earlier_count) {
  if (header.op == Op::kTopK)
    return JoinTops(header, to, later, outputs, header.placed ? 0 : earlier_count);
  if (header.op == Op::kHistogram) {
    auto* const counts = reinterpret_cast<int64_t*>(to.data);
    const auto* const more = reinterpret_cast<const int64_t*>(later.data);
    for (int64_t i = 0, size = outputs * header.order->bins; i < size; ++i) counts[i] += more[i];
    return;
  }
  SketchCell::Buckets buckets;
  for (int64_t output = 0; output < outputs; ++output) {
    SketchCell::Read(later.at(header, output), header.cell_bytes(later.count), buckets);
    SketchCell cell(to.at(header, output), header.cell_bytes(to.count));
    // The greatest magnitudes first, so that the window moves at most twice.
    if (!buckets.empty()) std::ranges::rotate(buckets, buckets.end() - 1);
    for (const auto& [code, count] : buckets) cell.Add(code, count);
  }
}

bool HasValidOrderCells(const State& state) {
  const StateHeader& header = state.header;
  const OrderCells cells = {state.cells.data(), state.count};
  for (int64_t output = 0, outputs = header.outputs(); output < outputs; ++output) {
    const bool valid = header.op == Op::kTopK
                           ? IsValidTop(state, ItemsOf<TopEntry>(header, cells, output))
                       : header.op == Op::kHistogram
                           ? IsValidHistogram(ItemsOf<int64_t>(header, cells, output), state.count)
                           : SketchCell::IsValid(cells.at(header, output), state.count);
    if (!valid) return false;
  }
  return true;
}

absl::Status ContinueOrder(State& total, State later, HostWork host) {
  const StateHeader& header = total.header;
  const int64_t earlier = total.count;
  TR_ASSIGN_OR_RETURN(total.count, JoinCounts(earlier, later.count));
  if (total.cells.size() == 0) std::swap(total.cells, later.cells);
  if (later.cells.size() == 0) return absl::OkStatus();
  const int64_t outputs = header.outputs();
  if (const int64_t bytes = outputs * header.cell_bytes(total.count); bytes != total.cells.size()) {
    TR_RETURN_IF_ERROR(Charge(host, bytes - std::max(total.cells.size(), later.cells.size())));
    const HostBytes smaller = std::exchange(total.cells, HostBytes(bytes));
    ClearOrderCells(header, {total.cells.data(), total.count}, outputs);
    JoinOrderCells(header, {total.cells.data(), total.count}, {smaller.data(), earlier}, outputs,
                   0);
  }
  JoinOrderCells(header, {total.cells.data(), total.count}, {later.cells.data(), later.count},
                 outputs, earlier);
  return absl::OkStatus();
}

absl::StatusOr<Outcome> FinishOrder(const StateHeader& header, OrderCells cells, HostWork host) {
  const Extents shape = header.output_shape();
  const int64_t results = header.outputs() * header.result_axis().width;
  const int64_t bytes = results * SizeOf(header.finishing.dtype);
  if (cells.data != nullptr)
    TR_RETURN_IF_ERROR(Charge(host, bytes - header.outputs() * header.cell_bytes(cells.count)));
  HostBytes output(bytes);
  Outcome outcome;
  if (header.op == Op::kTopK) {
    HostBytes indices(results * int64_t{sizeof(int64_t)});
    FinishTop(header, cells, output.data(), reinterpret_cast<int64_t*>(indices.data()));
    outcome.second_output = {View::Dense(DType::kInt64, shape), std::move(indices).ToCord()};
  } else if (header.op == Op::kHistogram) {
    std::memset(output.data(), 0, bytes);
    if (cells.data != nullptr) std::memcpy(output.data(), cells.data, bytes);
    outcome.second_output = EdgesOf(header);
  } else {
    FinishQuantiles(header, cells, output.data());
  }
  outcome.output = {View::Dense(header.finishing.dtype, shape), std::move(output).ToCord()};
  return outcome;
}

Tensor EdgesOf(const StateHeader& header) {
  const std::vector<double>& edges = header.histogram()->edges;
  const std::string_view bytes(reinterpret_cast<const char*>(edges.data()),
                               edges.size() * sizeof(double));
  return {
      View::Dense(DType::kFloat64, {std::ssize(edges)}),
      absl::MakeCordFromExternal(bytes, [owner = header.binned ? header.binned : header.order] {})};
}

}  // namespace tensorreduce
