// All that can happen to a reduction's cells, as a plain value that either backend carries out. For
// each output, in this order and where it is asked for: the cell is weighted, joins an earlier
// cell, joins an earlier result, is stored, and is finished into a result. See join.h.

#ifndef TENSORREDUCE_KERNELS_OPS_JOINING_H_
#define TENSORREDUCE_KERNELS_OPS_JOINING_H_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// The first output that went wrong. It starts as all zeros.
struct Misfit {
  enum class Kind : uint32_t {
    kNone,
    // `value` doesn't fit the results' dtype, or a cell.
    kResult,
    kCell,
    // Weights took a count beyond float64.
    kCount,
  };

  Scalar value = Scalar::Integer(0);
  // The complement of its position, so that the first is the greatest.
  uint64_t rank = 0;
  Kind kind = Kind::kNone;
  uint32_t lock = 0;

  int64_t position() const { return static_cast<int64_t>(~rank); }
};

// A strided tensor with one element for each output.
struct PriorResults {
  struct Dim {
    int64_t size;
    int64_t stride;
  };

  // Its first element, or null for none.
  const std::byte* data = nullptr;
  DType dtype = DType::kFloat32;
  // Innermost first. There is always one.
  int rank = 1;
  Dim dims[32] = {};
};

// Pointers are to the backend's memory, with one item for each output in row-major order.
struct Joining {
  // The op to finish as, the mapped dtype, and as `count` what the later cell's indices follow.
  ReducerSpec spec;
  double weight = 1;
  const std::byte* earlier = nullptr;
  // May be `earlier`.
  std::byte* cells = nullptr;
  std::byte* results = nullptr;
  Function post = Function::kNone;
  DType dtype = DType::kFloat32;
  // An integer total that joins a prior wraps at 64 bits, as it would have alone.
  bool wraps = false;
  Misfit* misfit = nullptr;
  PriorResults prior;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_JOINING_H_
