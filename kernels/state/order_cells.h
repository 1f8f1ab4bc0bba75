// The states of top-k, histograms and approx_quantile. Their cells have sizes that are known only
// at run time, so they join and finish on the host alone.

#ifndef TENSORREDUCE_KERNELS_STATE_ORDER_CELLS_H_
#define TENSORREDUCE_KERNELS_STATE_ORDER_CELLS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/state/host_work.h"
#include "kernels/state/outcome.h"
#include "kernels/state/state.h"

namespace tensorreduce {

// A top-k's cell is k of these, best first.
struct TopEntry {
  // Of the dtype that WideDType gives.
  uint64_t value;
  // -1 if no element has filled the place.
  int64_t index;
};
// The one of 8 bytes that holds the values of a top-k.
DType WideDType(const StateHeader& header);

// Cells of so many elements.
struct OrderCells {
  std::byte* at(const StateHeader& header, int64_t output) const {
    return data + output * header.cell_bytes(count);
  }

  std::byte* data;
  int64_t count;
};

// The order of a top-k's entries, best first. Places that are not filled come last.
class TopRank {
 public:
  explicit TopRank(const StateHeader& header);

  std::pair<uint64_t, uint64_t> operator()(TopEntry entry) const {
    return {entry.index < 0 ? order_.all : order_.Ranked(order_.Key(entry.value)), entry.index};
  }
  void Insert(TopEntry entry, absl::Span<TopEntry> best) const;

 private:
  Ordering<uint64_t> order_;
};

// Leaves no element in them, and room for cells.count.
void ClearOrderCells(const StateHeader& header, OrderCells cells, int64_t outputs);
// `to` has room for both. The indices of `later` follow `earlier_count` elements, unless placed.
void JoinOrderCells(const StateHeader& header, OrderCells to, OrderCells later, int64_t outputs,
                    int64_t earlier_count);
bool HasValidOrderCells(const State& state);

// Continue, but for the header's frame.
absl::Status ContinueOrder(State& total, State later, HostWork host);
// The output and the second output. Without cells, they are those of no elements.
absl::StatusOr<Outcome> FinishOrder(const StateHeader& header, OrderCells cells, HostWork host);
// A histogram's second output.
Tensor EdgesOf(const StateHeader& header);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_ORDER_CELLS_H_
