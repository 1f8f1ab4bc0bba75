// A reducer's loops, with the types erased, so that the ways of walking a layout are compiled only
// once.

#ifndef TENSORREDUCE_KERNELS_CPU_KERNEL_H_
#define TENSORREDUCE_KERNELS_CPU_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/ops/joining.h"
#include "kernels/ops/reducer.h"
#include "kernels/plan/layout.h"

namespace tensorreduce::cpu {

// For each lane of a vector loop.
inline constexpr int kMaxAccBytes = 32;

inline constexpr int64_t kPrefetchBytes = 4096;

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

// Rows of at least a vector's worth of contiguous elements. Each column has a lane of its own, and
// the last vector of a row overlaps the one before it rather than pass the end.
struct Band {
  const std::byte* top;
  int64_t width;
  Dim rows;
  // The rows of these columns that earlier bands have folded.
  int64_t before;
  // The top of a band of the same shape, to prefetch.
  const std::byte* later;
  // It is one vector wide, and its lanes take turns along one run.
  bool along = false;
};

// What lanes have folded: `count` elements, at most kMaxChain. Row r of the i-th lane taken stood
// at `index + r * row_step + i * lane_step`.
struct Taken {
  int64_t count;
  int64_t index;
  int64_t row_step;
  int64_t lane_step;
};

// For the last band of columns that are whole reductions.
struct Ending {
  Taken taken;
  // The results go here, side by side. If that is null, `joining` takes them from position `at` on.
  std::byte* results;
  const Joining* joining;
  int64_t at;
  // Set for each vector that was left unfinished, with its lanes in `accs`.
  bool* open;
};

// The loops of a reducer's vector form (lanes-inl.h). `accs` has the lanes of each vector.
class VectorKernel {
 public:
  explicit VectorKernel(int lanes) : lanes(lanes) {}
  virtual ~VectorKernel() = default;

  virtual void Fold(const Band& band, std::byte* accs, const Ending* ending) const = 0;
  // Combines lane i of that vector with partials[i], from lane `first` on. Returns a bit for each
  // lane that it declines.
  virtual uint32_t Take(const std::byte* accs, int64_t vector, int first, const Taken& taken,
                        std::byte* partials) const = 0;
  // Likewise all the lanes of a band that ran along one run. False if it declines them.
  virtual bool TakeAll(const std::byte* accs, const Taken& taken, std::byte* partial) const = 0;

  const int lanes;
};

// `partials` is an array with one for each output of the block.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Null if the reducer has no vector form on this processor.
  virtual const VectorKernel* vectors() const = 0;

  virtual void Reset(std::byte* partials, int64_t count) const = 0;
  // An element at a time. The run is at most kMaxChain long.
  virtual void Fold(const Block& block, std::byte* partials) const = 0;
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
