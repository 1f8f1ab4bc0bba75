// The cells of state format 1, where they differ from today's: those of sums, and of integer
// products.

#ifndef TENSORREDUCE_KERNELS_STATE_VERSION1_H_
#define TENSORREDUCE_KERNELS_STATE_VERSION1_H_

#include "kernels/state/state.h"

namespace tensorreduce {

int CellBytesInVersion1(const StateHeader& header);

// `state.cells` are of version 1. False if one holds a value that no reduction gives.
[[nodiscard]] bool UpgradeFromVersion1(State& state);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_VERSION1_H_
