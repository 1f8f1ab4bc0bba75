// An unfinished reduction in host memory.
//
//   TR_ASSIGN_OR_RETURN(State earlier, DecodeState(bytes, "state"));
//   TR_RETURN_IF_ERROR(CheckCompatible(earlier.header, later.header, "state", "the request"));

#ifndef TENSORREDUCE_KERNELS_STATE_STATE_H_
#define TENSORREDUCE_KERNELS_STATE_STATE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/reducer.h"
#include "kernels/order/task.h"
#include "kernels/runtime/host_bytes.h"
#include "kernels/state/cells.h"
#include "kernels/state/finishing.h"
#include "kernels/state/terms.h"

namespace tensorreduce {

struct StateHeader {
  // What the cells hold. A var or std state keeps its op when it is finished as a mean.
  Op op = Op::kSum;
  // That of the elements, once operands have formed them.
  DType dtype = DType::kFloat32;
  Function pre = Function::kNone;
  bool skip_nan = false;
  bool last_index = false;
  // Indices are those of a larger tensor.
  bool placed = false;
  Footprint footprint;
  // How Merge finishes when it is not told.
  Finishing finishing;
  // What the placements of all pieces share: their origin is zero in the reduced dims here.
  std::optional<Placement> frame;
  // Set for an order statistic, as ResolveParameters gives them.
  std::shared_ptr<const OrderParameters> order;
  // Operands give each output elements or weights of its own.
  bool uneven = false;
  // The footprint's first dim is not the input's, but has the groups.
  bool grouped = false;
  // Set for a weighted histogram, which is a sum whose footprint's last dim has the bins.
  std::shared_ptr<const OrderParameters> binned;

  // Checks them for any op.
  absl::Status SetParameters(const Reduction& reduction);

  // Makes a histogram's header that of a weighted one, but for its finishing.
  void Weigh();

  DType mapped_dtype() const { return ReducerSpec{.dtype = dtype, .pre = pre}.mapped_dtype(); }
  // The cells of sums are Pairs, those of order statistics are in order_cells.h, and any others
  // have ops.
  bool sums() const { return InfoOf(op).Has(kSums); }
  int pairs_per_cell() const;
  // Its cells have a larger form than they would without operands. See sparse.h.
  bool sparse() const {
    return uneven && (InfoOf(op).IsExtreme() || (op == Op::kMean && !skip_nan));
  }
  // Those of either kind, or null.
  const OrderParameters* histogram() const {
    return op == Op::kHistogram ? order.get() : binned.get();
  }
  // The dims of the input that are reduced, and its rank.
  DimMask reduced() const { return footprint.reduced >> (grouped ? 1 : 0); }
  int input_rank() const { return footprint.rank() - (grouped ? 1 : 0) - (binned ? 1 : 0); }
  CellOps cell_ops() const { return CellOpsFor(op, mapped_dtype(), sparse()); }
  // Only a sketch's depends on how many elements are behind it.
  int cell_bytes(int64_t count = 0) const;
  // The number of cells, or 2^63 - 1 if that is more.
  int64_t outputs() const;
  // Of the reducer, with `count` elements behind each output.
  ReducerSpec SpecFor(int64_t count) const;
  // How its cells join those of `earlier_count` elements and finish. It has no pointers yet.
  Joining MakeJoining(int64_t earlier_count = 0) const;

  Extents output_shape() const;
  ResultAxis result_axis() const;
  // These two are for an order statistic. The selection's ranking is still to point at its table.
  Elements elements() const;
  Selection MakeSelection(std::vector<uint64_t>& table) const;
};

struct State {
  StateHeader header;
  // The elements behind each output so far, omitted NaNs included.
  int64_t count = 0;
  // Row-major. None until an element or an earlier result has joined.
  HostBytes cells;
  Spills spills;
  // For a mean: the weights of those elements, together.
  Terms weight;
};

// Whether a state of `held` can be finished as `asked`.
bool CanFinishAs(Op held, Op asked);

// INVALID_ARGUMENT, naming the two sides and what differs, unless the states go together.
absl::Status CheckCompatible(const StateHeader& a, const StateHeader& b, std::string_view a_name,
                             std::string_view b_name);

// The elements behind each output of two states together.
absl::StatusOr<int64_t> JoinCounts(int64_t earlier, int64_t later);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_STATE_H_
