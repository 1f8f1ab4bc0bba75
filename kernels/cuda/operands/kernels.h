// The host entry points of the kernels for operands.

#ifndef TENSORREDUCE_KERNELS_CUDA_OPERANDS_KERNELS_H_
#define TENSORREDUCE_KERNELS_CUDA_OPERANDS_KERNELS_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/operands/plan.h"

namespace tensorreduce::cuda {

struct OperandLaunch {
  const OperandPlan& plan;
  // The plan's, ready to read.
  Loader loader;
  const uint32_t* order;
  const uint32_t* starts;
  std::byte* scratch;
  cudaStream_t stream;

  Walk Ready(Walk walk) const {
    walk.order = order;
    walk.starts = starts;
    walk.ledger.words = reinterpret_cast<int64_t*>(scratch + plan.slots_at);
    return walk;
  }
};

// What reading the labels found.
struct Survey {
  Misfit misfit;
  uint32_t unsorted;
};

// Writes each label's key and its position in the listed dims. The survey starts as zeros.
cudaError_t LaunchKeys(const OperandLaunch& launch, uint32_t* keys, uint32_t* order,
                       Survey* survey);
// Sorts both, between themselves and the spare arrays after them, and leaves `keys` and `order` at
// the sorted ones. With no `room` it only sets `room_bytes`.
cudaError_t LaunchSort(const OperandLaunch& launch, uint32_t*& keys, uint32_t*& order, void* room,
                       size_t& room_bytes);
cudaError_t LaunchStarts(const OperandLaunch& launch, const uint32_t* keys, uint32_t* starts);

template <typename Folders>
cudaError_t LaunchFolders(const OperandLaunch& launch, const Joining& joining);
// For a narrow plan whose operand beside the input and its mask is kSecond, or kInput for none.
template <Role kSecond>
cudaError_t LaunchNarrow(const OperandLaunch& launch, const Joining& joining);

// As LaunchRecount.
cudaError_t LaunchOperandRecount(const OperandLaunch& launch, const Joining* joining,
                                 std::span<const int64_t> doubts, int64_t* records);
cudaError_t LaunchForm(const OperandLaunch& launch, const Joining& joining);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_OPERANDS_KERNELS_H_
