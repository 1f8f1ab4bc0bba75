// A histogram's edges: as numbers, and as the keys that elements are compared with.

#ifndef TENSORREDUCE_KERNELS_ORDER_EDGES_H_
#define TENSORREDUCE_KERNELS_ORDER_EDGES_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/order/task.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// As numpy.linspace gives them, but with no overflow. `low` is less than `high`, and both finite.
std::vector<double> EvenEdges(double low, double high, int64_t bins);
// Even edges that hold these finite elements and all between, however close they are.
std::vector<double> EdgesAround(Scalar least, Scalar greatest, int64_t bins);

// Fills `table`. The edges are sorted, and none is a NaN.
Edges KeysOfEdges(const Elements& elements, absl::Span<const double> edges,
                  std::vector<uint64_t>& table);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_EDGES_H_
