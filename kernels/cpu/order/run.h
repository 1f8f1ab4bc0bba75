// The order statistics on a pool of threads. Each is false if the pool was interrupted.

#ifndef TENSORREDUCE_KERNELS_CPU_ORDER_RUN_H_
#define TENSORREDUCE_KERNELS_CPU_ORDER_RUN_H_

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/thread_pool.h"
#include "kernels/order/task.h"

namespace tensorreduce::cpu {

bool Run(const OrderTask& task, const std::byte* input, const OrderOutput& output,
         ThreadPool& pool);

// Its three kinds. A counting's `fresh` is ignored.
bool Select(const OrderTask& task, const std::byte* input, std::byte* results, ThreadPool& pool);
bool FindTop(const OrderTask& task, const std::byte* input, const OrderOutput& output,
             ThreadPool& pool);
bool Count(const OrderTask& task, const std::byte* input, int64_t* counters, ThreadPool& pool);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_ORDER_RUN_H_
