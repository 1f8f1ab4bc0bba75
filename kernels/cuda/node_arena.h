// The look-back memory of one stream's scans. Each scan gets new epochs, which spares it clearing.

#ifndef TENSORREDUCE_KERNELS_CUDA_NODE_ARENA_H_
#define TENSORREDUCE_KERNELS_CUDA_NODE_ARENA_H_

#include <cstdint>
#include <limits>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/runtime.h"
#include "kernels/runtime/scratch.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cuda {

class NodeArena {
 public:
  explicit NodeArena(Backend& backend) : scratch_(backend) {}

  absl::StatusOr<ScanNodes> Next(const ScanPlan& plan, cudaStream_t stream) {
    const int64_t bytes = plan.scratch_bytes;
    const int64_t epochs = plan.gpu.tiles();
    const bool stale =
        bytes > cleared_bytes_ || epochs > std::numeric_limits<uint32_t>::max() - epoch_;
    if (bytes == 0) return ScanNodes{};
    if (stale) cleared_bytes_ = 0;
    TR_ASSIGN_OR_RETURN(std::byte* const memory, scratch_.Reserve(bytes));
    if (stale) {
      TR_RETURN_IF_ERROR(ToStatus(cudaMemsetAsync(memory, 0, bytes, stream), "clearing memory"));
      cleared_bytes_ = bytes;
      epoch_ = 0;
    }
    return ScanNodes{memory, std::exchange(epoch_, epoch_ + epochs) + 1};
  }

 private:
  Scratch scratch_;
  // No word of these has an epoch above `epoch_`.
  int64_t cleared_bytes_ = 0;
  uint32_t epoch_ = 0;
};

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_NODE_ARENA_H_
