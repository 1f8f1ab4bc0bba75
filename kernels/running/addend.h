// One input's share of a running state, in host memory. It is held as its cells, or as its own
// elements if those take less room; they are then reduced a block of outputs at a time, as they
// join.

#ifndef TENSORREDUCE_KERNELS_RUNNING_ADDEND_H_
#define TENSORREDUCE_KERNELS_RUNNING_ADDEND_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/cpu/thread_pool.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/plan/layout.h"
#include "kernels/state/state.h"
#include "tensor/view.h"

namespace tensorreduce::running {

struct Addend {
  // Its `data` is still to be set. `weight` has passed CheckWeight.
  static Addend For(const ReduceJob& job, double weight);
  // The same, for a caller that chooses how it is held.
  static Addend AsCells(const ReduceJob& job, double weight);
  static Addend AsElements(const ReduceJob& job, double weight);
  // For an elementwise state that gives no indices, with its elements in row-major order and no
  // operands.
  static Addend Dense(StateHeader header, double weight, const std::byte* data = nullptr);

  // The size of `data`, or 2^63 - 1 if that is more.
  int64_t bytes() const;

  // Carries out `joining` on this thread for `outputs` outputs from `first` on, which its pointers
  // start at. It is for cells alone, with no prior and no results.
  void Join(Joining joining, int64_t first, int64_t outputs) const;
  // In its place for sums: adds to the block that starts at `first`.
  void AddTo(std::byte* pairs, Terms& terms, int64_t first, int outputs) const;
  // Copies the `elements` of an elementwise reduction, in order.
  void Gather(int64_t first, int64_t outputs, std::byte* to) const;

  StateHeader header;
  // The elements behind each output.
  int64_t count = 0;
  double weight = 1;
  // The input, if `data` is its span. Otherwise `data` is the cells that it reduces to, unweighted.
  std::optional<View> elements;
  // Those elements lie in row-major order.
  bool row_major = false;
  Numbering numbering;
  const std::byte* data = nullptr;
  // Those of its cells, if they are sums.
  const Spills* spills = nullptr;
};

// The one result of a reduction of all dims. The view is not empty, and lies in host memory.
Scalar ReduceAll(const View& view, const std::byte* data, const Reduction& reduction,
                 cpu::ThreadPool& pool);

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_ADDEND_H_
