// CUB's device-wide algorithms, for the few ops and dtypes that the cases compare.

#ifndef TENSORREDUCE_BENCH_CUB_CALLS_H_
#define TENSORREDUCE_BENCH_CUB_CALLS_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <optional>

#include "kernels/ops/op.h"
#include "tensor/dtype.h"

namespace tensorreduce::bench {

// Contiguous rows, fewer than 2^31 elements in all. A scan has one row.
struct CubRows {
  const void* input;
  void* output;
  int count;
  int length;
};

struct CubAlgorithm {
  // Runs on the default stream. With null `scratch`, only sets `scratch_bytes`.
  cudaError_t (*run)(void* scratch, size_t& scratch_bytes, const CubRows& rows);
  DType output_dtype;
  bool one_row_only = false;
};

std::optional<CubAlgorithm> FindCubAlgorithm(Op op, bool scan, DType dtype);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_CUB_CALLS_H_
