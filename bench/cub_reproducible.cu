// CUB's sum that gives the same bits on every GPU. It is not exact, and takes one flat array.

#include <cuda/__execution/determinism.h>
#include <cuda/__execution/require.h>

#include <cub/device/device_reduce.cuh>

#include "bench/cub_calls.h"

namespace tensorreduce::bench {

constexpr size_t kScratchBytes = 16 << 20;

// This call would otherwise allocate within the timing.
struct Preallocated {
  void* allocate(cuda::stream_ref, size_t bytes, size_t = 0) { return allocate_sync(bytes); }
  void deallocate(cuda::stream_ref, void*, size_t, size_t = 0) {}
  void* allocate_sync(size_t bytes, size_t = 0) {
    return bytes <= kScratchBytes ? memory : nullptr;
  }
  void deallocate_sync(void*, size_t, size_t = 0) {}
  bool operator==(const Preallocated&) const = default;

  void* memory;
};

namespace {

template <typename T>
cudaError_t Sum(void* scratch, size_t& bytes, const CubRows& rows) {
  bytes = kScratchBytes;
  if (scratch == nullptr) return cudaSuccess;
  const cuda::std::execution::env environment{
      cuda::execution::require(cuda::execution::determinism::gpu_to_gpu),
      cuda::std::execution::prop{cuda::mr::get_memory_resource, Preallocated{scratch}}};
  return cub::DeviceReduce::Reduce(static_cast<const T*>(rows.input), static_cast<T*>(rows.output),
                                   rows.length, cuda::std::plus<T>{}, T{}, environment);
}

}  // namespace

std::optional<CubAlgorithm> FindCubAlgorithm(Op op, bool scan, DType dtype) {
  if (op != Op::kSum || scan) return std::nullopt;
  if (dtype == DType::kFloat32) return CubAlgorithm{Sum<float>, dtype, true};
  if (dtype == DType::kFloat64) return CubAlgorithm{Sum<double>, dtype, true};
  return std::nullopt;
}

}  // namespace tensorreduce::bench
