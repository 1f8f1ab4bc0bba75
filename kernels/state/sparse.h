// Where operands leave each output elements or weights of its own, the cell of a mean also holds
// its weight, and that of a min, max or absmax says whether it has an element. Plain cells take
// that form before they join such cells.

#ifndef TENSORREDUCE_KERNELS_STATE_SPARSE_H_
#define TENSORREDUCE_KERNELS_STATE_SPARSE_H_

#include <cstddef>

#include "absl/status/status.h"
#include "kernels/state/host_work.h"
#include "kernels/state/state.h"

namespace tensorreduce {

// For `count` outputs of one block, whose terms it renumbers. `weight` is a mean's.
void MakeSparse(Op op, const std::byte* plain, const Terms& weight, int count, std::byte* to,
                Terms& terms);
absl::Status MakeSparse(State& state, HostWork host);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_SPARSE_H_
