// All that can happen to a reduction's cells, as a plain value that either backend carries out. For
// each output, in this order and where it is asked for: the cell is weighted, joins an earlier
// cell, joins an earlier result, is stored, and is finished into a result. See join.h.

#ifndef TENSORREDUCE_KERNELS_OPS_JOINING_H_
#define TENSORREDUCE_KERNELS_OPS_JOINING_H_

#include <atomic>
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
    // No element took part in the min or max of integers.
    kNothing,
    // These are of an element, `value`, and have no position: its weight, its label, its difference
    // that is no int64, or an integer that is no float64.
    kWeight,
    kLabel,
    kDifference,
    kInexact,
    // No error: a NaN took part in what Lease::Form wrote.
    kNan,
  };

  Scalar value = Scalar::Integer(0);
  // The complement of its position, so that the first is the greatest.
  uint64_t rank = 0;
  Kind kind = Kind::kNone;
  uint32_t lock = 0;

  int64_t position() const { return static_cast<int64_t>(~rank); }
};

// The outputs whose sums need a recount (recount.h), in no order.
struct Doubts {
  TR_HOST_DEVICE void Add(int64_t position) const {
#ifdef __CUDA_ARCH__
    if (*static_cast<volatile int64_t*>(list) > capacity) return;
    const auto earlier =
        static_cast<int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(list), 1));
#else
    const std::atomic_ref count(*list);
    if (count.load(std::memory_order_relaxed) > capacity) return;
    const int64_t earlier = count++;
#endif
    if (earlier < capacity) list[1 + earlier] = position;
  }

  // Their number, and then their positions. A number above the capacity stands for every output.
  int64_t* list = nullptr;
  int64_t capacity = 0;
};

// Finishes an output that has nothing to join.
template <typename R>
TR_HOST_DEVICE void WriteResult(const R& reducer, const typename R::Partial& partial,
                                typename R::Result* results, int64_t position,
                                const Doubts& doubts) {
  if constexpr (R::kDoubts) {
    typename R::Result result = {};
    if (!reducer.Settle(partial, result)) [[unlikely]]
      doubts.Add(position);
    results[position] = result;
  } else {
    results[position] = reducer.Finish(partial);
  }
}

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
  // Null if no output can go wrong.
  Misfit* misfit = nullptr;
  // For cells of sums, it must have room for every output. For results, the backend sets it.
  Doubts doubts;
  PriorResults prior;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_JOINING_H_
