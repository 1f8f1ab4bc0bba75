// What the planner knows of a backend.

#ifndef TENSORREDUCE_KERNELS_PLAN_MACHINE_H_
#define TENSORREDUCE_KERNELS_PLAN_MACHINE_H_

#include "kernels/plan/tuning.h"

namespace tensorreduce {

// The planner places aligned vectors by a view's offset, so a buffer on a GPU starts at a multiple
// of this. The buffer's bytes before the view need not exist.
inline constexpr int kBufferAlignment = 64;

struct Machine {
  // 0 for the CPU.
  int multiprocessors = 0;
  Tuning tuning;

  bool is_gpu() const { return multiprocessors > 0; }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_MACHINE_H_
