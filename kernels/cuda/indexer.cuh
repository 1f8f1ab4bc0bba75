// From a flat position to offsets, without a division.

#ifndef TENSORREDUCE_KERNELS_CUDA_INDEXER_CUH_
#define TENSORREDUCE_KERNELS_CUDA_INDEXER_CUH_

#include <cstdint>

#include "kernels/plan/divisor.h"
#include "kernels/plan/layout.h"
#include "tensor/portable.h"

namespace tensorreduce::cuda {

// Divides the numbers of a tile, for which n * divisor is below 2^31.
class SmallDivisor {
 public:
  SmallDivisor() = default;
  TR_HOST_DEVICE explicit SmallDivisor(int divisor)
      : divisor_(divisor), reciprocal_((0x7fffffffU + divisor) / divisor) {}

  __device__ int Quotient(int n) const { return __umulhi(2 * n, reciprocal_); }
  __device__ int value() const { return divisor_; }

 private:
  int divisor_;
  uint32_t reciprocal_;
};

class Indexer {
 public:
  // Walks dims[first] and those outside it, the innermost fastest.
  explicit Indexer(const Dims& dims, size_t first = 0) : size_(SizeOf(dims, first)) {
    for (size_t d = first; d < dims.size(); ++d) {
      if (dims[d].size == 1) continue;
      if (outermost_.size > 1) {
        inner_[inner_rank_++] = {Divisor(outermost_.size), outermost_.stride, outermost_.step};
      }
      outermost_ = dims[d];
    }
  }

  __device__ int64_t size() const { return size_; }
  // A linear indexer is just its outermost dim.
  __device__ bool is_linear() const { return inner_rank_ == 0; }
  __device__ const Dim& outermost() const { return outermost_; }

  __device__ Place Locate(int64_t i) const {
    Place place = {0, 0};
#pragma unroll 1
    for (int d = 0; d < inner_rank_; ++d) {
      const int64_t rest = inner_[d].size.Quotient(i);
      const int64_t position = i - rest * inner_[d].size.value();
      place.offset += position * inner_[d].stride;
      place.step += position * inner_[d].step;
      i = rest;
    }
    return {place.offset + i * outermost_.stride, place.step + i * outermost_.step};
  }

 private:
  struct InnerDim {
    Divisor size;
    int64_t stride;
    int64_t step;
  };

  int64_t size_;
  int inner_rank_ = 0;
  Dim outermost_;
  InnerDim inner_[8 * sizeof(DimMask) - 1] = {};
};

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_INDEXER_CUH_
