// Plans a reduction with operands. All its tensors are normalized together: their dims are sorted
// as the input lies in memory, and merged where every tensor allows it.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_PLANNER_H_
#define TENSORREDUCE_KERNELS_OPERANDS_PLANNER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/operands/operands.h"
#include "kernels/operands/plan.h"

namespace tensorreduce {

// A box of an input, and where it belongs in the whole.
struct OperandProblem {
  // Its dtype is the formed one.
  ReducerSpec spec;
  View input;
  // Of the input's shape, and in the backend's memory.
  Operands operands;
  DimMask reduced = 0;
  // For each dim, how far a move goes in the output or, if it is reduced, in the index.
  Extents steps;
  int64_t output_offset = 0;
  int64_t index_offset = 0;
  int64_t label_step = 0;
  // Of a histogram. Its bins are then groups, one step apart in the output.
  std::vector<double> edges;
  // The form of the cells.
  bool sparse = false;
  int pairs = 1;
  // Only results are wanted.
  bool finishes = false;
};

OperandPlan PlanOperands(const OperandProblem& problem, const Machine& machine);
// For Lease::Form. Every dim is kept, and the steps are those of what it writes.
OperandPlan PlanForming(const OperandProblem& problem);

// "operands keep [8] reduce [4096] sorted 12 lanes 8"
std::string ToString(const OperandPlan& plan);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_PLANNER_H_
