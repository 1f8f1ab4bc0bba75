// A kernel that only reads, for the GPU's read roof.

#ifndef TENSORREDUCE_BENCH_READ_KERNEL_H_
#define TENSORREDUCE_BENCH_READ_KERNEL_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace tensorreduce::bench {

// Grid shapes to try.
inline constexpr int kReadVariants = 8;

// Reads whole mebibytes of `data` on the default stream. May write four bytes of `sink`.
cudaError_t LaunchRead(int variant, const void* data, int64_t bytes, void* sink);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_READ_KERNEL_H_
