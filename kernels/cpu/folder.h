// Folds tiles of any shape with a reducer's vector loops.
//
//   rows     The lanes take turns along each long, contiguous run.
//   columns  Each of many contiguous outputs has a lane. Narrow rows are read as wide ones.
//   turned   Anything else is first transposed in the cache, which makes it columns.

#ifndef TENSORREDUCE_KERNELS_CPU_FOLDER_H_
#define TENSORREDUCE_KERNELS_CPU_FOLDER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/cpu/kernel.h"
#include "kernels/cpu/tile.h"

namespace tensorreduce::cpu {

// A reducer's kernel, and the sizes of what it works on.
struct SizedKernel {
  explicit SizedKernel(const ReducerSpec& spec);

  std::unique_ptr<Kernel> kernel;
  Op op;
  int element_bytes;
  int partial_bytes;
  int result_bytes;
};

// It holds one thread's working memory.
class Folder {
 public:
  // No byte from `end` on is read.
  Folder(const SizedKernel& sized, const std::byte* end)
      : sized_(sized), kernel_(*sized.kernel), vectors_(kernel_.vectors()), end_(end) {}

  // Each output may have at most kMaxChain elements in the tile.
  void Fold(const Tile& tile, std::byte* partials);
  // For any and all: whether the start of a long tile decides every output. If so, `partials` are
  // those of the whole tile.
  bool Settles(Tile tile, std::byte* partials);
  // For a tile of whole reductions whose first output is `at`: Reset, Fold and Write in one.
  void Reduce(const Tile& tile, std::byte* partials, const Joining& joining, Sink sink, int64_t at);
  // Finishes or joins outputs [begin, end) of a tile.
  void Write(const Tile& tile, const std::byte* partials, int64_t begin, int64_t end,
             const Joining& joining, Sink sink, int64_t at) const;

 private:
  enum class Way : uint8_t { kScalar, kRows, kNarrow, kColumns };

  Way WayFor(const Tile& tile) const;
  void FoldScalar(const Tile& tile, std::byte* partials) const;
  void FoldRows(const Tile& tile, std::byte* partials);
  void FoldNarrow(const Tile& tile, std::byte* partials);
  void FoldColumns(const Tile& tile, std::byte* partials);
  // Leaves a lane for each output in `accs_`, unless `ending` finishes it.
  void Sweep(const Tile& tile, const Ending* ending);
  // Combines that vector's lanes with their partials.
  void Take(const Tile& tile, int64_t vector, std::byte* partials) const;

  const SizedKernel& sized_;
  const Kernel& kernel_;
  const VectorKernel* vectors_;
  const std::byte* end_;
  alignas(64) std::array<std::byte, kCpuTaskOutputs * kMaxAccBytes> accs_;
  alignas(64) std::array<std::byte, kCpuTurnedBytes> turned_;
  alignas(64) std::array<std::byte, kCpuTaskOutputs * sizeof(uint64_t)> results_;
};

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_FOLDER_H_
