// What the planner knows of a backend.

#ifndef TENSORREDUCE_KERNELS_PLAN_MACHINE_H_
#define TENSORREDUCE_KERNELS_PLAN_MACHINE_H_

#include "kernels/plan/tuning.h"

namespace tensorreduce {

// GPU kernels load whole aligned vectors and discard what lies outside the view, so a backend's
// buffers are aligned to this many bytes and followed by as many readable ones.
inline constexpr int kBufferPadding = 64;

struct Machine {
  // 0 for the CPU.
  int multiprocessors = 0;
  Tuning tuning;

  bool is_gpu() const { return multiprocessors > 0; }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_MACHINE_H_
