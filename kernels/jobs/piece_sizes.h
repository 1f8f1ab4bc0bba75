// What the ways of reducing in pieces have in common.

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECE_SIZES_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECE_SIZES_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

inline bool IsReduced(const ReduceJob& job, int dim) {
  return (job.header().reduced() >> dim & 1) != 0;
}

inline int64_t OutputsOfPiece(const ReduceJob& job, const Extents& shape) {
  int64_t outputs = 1;
  for (int d = 0; d < std::ssize(shape); ++d) outputs *= IsReduced(job, d) ? 1 : shape[d];
  return outputs;
}

// From the row-major numbers of a box's outputs to those of the whole's.
class OutputsOfBox {
 public:
  OutputsOfBox(const ReduceJob& job, const Extents& shape, const Extents& origin) {
    int64_t step = 1;
    for (int d = job.input().rank() - 1; d >= 0; --d) {
      if (IsReduced(job, d)) continue;
      dims_.push_back({shape[d], 0, step});
      first_ += origin[d] * step;
      step *= job.input().shape()[d];
    }
    dims_ = Merged(dims_);
  }

  int64_t operator()(int64_t i) const { return first_ + Locate(dims_, i).step; }

 private:
  Dims dims_;
  int64_t first_ = 0;
};

// A piece that has less of the innermost dim in memory, but not all of it, is slow to read.
inline bool CutsMemoryFinely(const View& input, const Pieces& pieces) {
  constexpr int64_t kLeastStretch = 4096;
  return std::ranges::any_of(pieces.cut_dims(), [&](int d) {
    return std::abs(input.strides()[d]) * pieces.shape()[d] < kLeastStretch;
  });
}

// What an order statistic of such a piece takes of a GPU. A small one stays within what leases
// keep.
inline int64_t OrderScratchOn(const Allocator& backend, const ReduceJob& job,
                              const Extents& shape) {
  const int64_t elements = ElementCount(shape).value_or(0);
  return backend.device_bytes() > 0 && elements > 1 << 20
             ? OrderScratchBytes(elements, job.input().dtype())
             : 0;
}

// The CPU writes straight to the host's copy.
inline MemoryNeed NeedOn(const Allocator& backend, const ReduceJob& job, int64_t outputs) {
  const MemoryNeed need = job.NeedFor(outputs);
  return {need.host, backend.device_bytes() > 0 ? need.backend : 0};
}

inline std::string InPieces(const std::string& plan, int64_t count) {
  return absl::StrCat(plan, " in ", count, " pieces");
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECE_SIZES_H_
