// The kernels' host entry points. Each .cu file defines one, and is compiled once for each family.

#ifndef TENSORREDUCE_KERNELS_CUDA_LAUNCH_H_
#define TENSORREDUCE_KERNELS_CUDA_LAUNCH_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/ops/joining.h"
#include "kernels/plan/plan.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce::cuda {

struct Launch {
  const ReducerSpec& spec;
  const Pass& pass;
  const std::byte* input;
  std::byte* output;
  Sink sink;
  cudaStream_t stream;
  // For Sink::kJoined, and for its doubts with Sink::kResults.
  const Joining* joining = nullptr;
  // Words that the pass sets to zero, for those after it.
  std::span<int64_t> counters = {};
};

template <typename Ops>
cudaError_t LaunchRows(const Launch& launch);
template <typename Ops>
cudaError_t LaunchColumns(const Launch& launch);
template <typename Ops>
cudaError_t LaunchTiles(const Launch& launch);
template <typename Ops>
cudaError_t LaunchStrided(const Launch& launch);
// The strided kernel over the partials of a first pass.
template <typename Ops>
cudaError_t LaunchMerge(const Launch& launch);
// Joins the row-major partials of `outputs` outputs.
template <typename Ops>
cudaError_t LaunchJoin(const ReducerSpec& spec, const std::byte* partials, int64_t outputs,
                       const Joining& joining, cudaStream_t stream);

cudaError_t LaunchClear(std::span<int64_t> counters, cudaStream_t stream);

// Finishes the joining's doubts or, if it has no list of them, every output. With no joining it
// writes the records of `positions`. The counters in `scratch` are zero.
cudaError_t LaunchRecount(const ReducerSpec& spec, const Recounting& plan, const std::byte* input,
                          const Joining* joining, std::span<const int64_t> positions,
                          int64_t* records, std::byte* scratch, cudaStream_t stream);

// plan.scratch_bytes for a scan's look-back, in which no 8-byte word yet has `epoch` or more as
// its top half. The scan takes an epoch for each tile of a line.
struct ScanNodes {
  std::byte* memory;
  uint32_t epoch;
};

template <typename Ops>
cudaError_t LaunchScan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                       ScanCarry carry, ScanNodes nodes, cudaStream_t stream);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_LAUNCH_H_
