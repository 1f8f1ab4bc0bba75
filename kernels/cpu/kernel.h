// A reducer's loops, with the types erased, so that scheduling is compiled only once.

#ifndef TENSORREDUCE_KERNELS_CPU_KERNEL_H_
#define TENSORREDUCE_KERNELS_CPU_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/ops/joining.h"
#include "kernels/ops/reducer.h"
#include "kernels/plan/layout.h"

namespace tensorreduce::cpu {

inline constexpr int kMaxPartialBytes = 48;

// The sums of position * stride and of position * step.
struct Place {
  int64_t offset = 0;
  int64_t step = 0;
};

// Position i of dims[first] and those outside it.
inline Place Locate(const Dims& dims, int64_t i, size_t first = 0) {
  Place place;
  for (size_t d = first; d < dims.size(); ++d) {
    const int64_t position = d + 1 == dims.size() ? i : i % dims[d].size;
    place = {place.offset + position * dims[d].stride, place.step + position * dims[d].step};
    if (d + 1 < dims.size()) i /= dims[d].size;
  }
  return place;
}

// A matrix of elements: one run for each of several outputs.
struct Block {
  const std::byte* input;
  // Of the first element of the first run.
  int64_t offset;
  int64_t index;
  Dim outputs;
  Dim run;

  // Outputs [first, first + count), and elements from `skip` on.
  Block Part(int64_t first, int64_t count, int64_t skip = 0) const {
    return {input,
            offset + first * outputs.stride + skip * run.stride,
            index + skip * run.step,
            {count, outputs.stride, outputs.step},
            {run.size - skip, run.stride, run.step}};
  }
};

// `partials` is an array with one for each output of the block.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void Reset(std::byte* partials, int64_t count) const = 0;
  // The run is at most kMaxChain long.
  virtual void Fold(const Block& block, std::byte* partials) const = 0;
  // For runs that are whole reductions: Reset, Fold, and then Join if `joined` or else Finish, in
  // one. False, with nothing done, if that would be no faster.
  virtual bool Reduce(const Block& block, const Joining& joining, bool joined,
                      int64_t at) const = 0;
  // The block's elements are partials.
  virtual void Merge(const Block& block, std::byte* partials) const = 0;
  // Writes result i to position `at + i * outputs.step` of `output`.
  virtual void Finish(const std::byte* partials, Dim outputs, std::byte* output, int64_t at,
                      const Doubts& doubts) const = 0;
  // Likewise, but carries out `joining` for those positions.
  virtual void Join(const std::byte* partials, Dim outputs, const Joining& joining,
                    int64_t at) const = 0;
  // Folds as it writes the running results; block.index and the steps are positions in `output`.
  // `starts` says that the runs begin their sequences. False if an integer result doesn't fit.
  virtual bool Scan(const Block& block, bool exclusive, bool starts, std::byte* partials,
                    std::byte* output) const = 0;
};

// Defined in typed_kernel.cc, which is compiled once for each family.
template <typename Ops>
std::unique_ptr<Kernel> MakeKernel(const ReducerSpec& spec);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_KERNEL_H_
