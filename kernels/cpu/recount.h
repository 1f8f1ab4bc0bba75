// Recounts (ops/recount.h) on a pool of threads. Each is false if the pool was interrupted.

#ifndef TENSORREDUCE_KERNELS_CPU_RECOUNT_H_
#define TENSORREDUCE_KERNELS_CPU_RECOUNT_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/ops/joining.h"
#include "kernels/ops/recount.h"
#include "kernels/plan/plan.h"

namespace tensorreduce::cpu {

// Recounts `count` outputs, however they are read.
struct Recounts {
  // False if it was interrupted.
  bool Run(ThreadPool& pool) const;

  Places places;
  int64_t count;
  absl::FunctionRef<int64_t(int64_t i)> length;
  // Adds the elements [begin, end) of output i.
  absl::FunctionRef<void(int64_t i, int64_t begin, int64_t end, Recount&)> fold;
  absl::FunctionRef<void(int64_t i, Recount&)> use;
};

bool FinishDoubts(const ReducerSpec& spec, const Recounting& plan, const std::byte* input,
                  const Joining& joining, ThreadPool& pool);
// As Lease::Recount.
bool RecordDoubts(const Plan& plan, const std::byte* input, absl::Span<const int64_t> positions,
                  int64_t* records, ThreadPool& pool);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_RECOUNT_H_
