// A task as a series of launches that share scratch memory. Going through it once without a stream
// shows how much that is.

#ifndef TENSORREDUCE_KERNELS_CUDA_ORDER_STEPS_H_
#define TENSORREDUCE_KERNELS_CUDA_ORDER_STEPS_H_

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/cuda/order/kernels.h"

namespace tensorreduce::cuda {

class Steps {
 public:
  // This one launches nothing, and its memory must not be used.
  explicit Steps(const Machine& machine) : machine(machine) {}
  Steps(const Machine& machine, std::byte* scratch, cudaStream_t stream)
      : machine(machine), scratch_(scratch), stream_(stream) {}

  template <typename T>
  T* Take(int64_t count) {
    const int64_t at = used_;
    used_ += RoundUp(count * int64_t{sizeof(T)}, 256);
    most_ = std::max(most_, used_);
    return stream_ ? reinterpret_cast<T*>(scratch_ + at) : nullptr;
  }
  template <typename T>
  T* TakeZeros(int64_t count) {
    T* const items = Take<T>(count);
    Launch(
        [&](cudaStream_t stream) { return cudaMemsetAsync(items, 0, count * sizeof(T), stream); });
    return items;
  }
  KeyArray TakeKeys(const Elements& elements, int64_t count) {
    return {Take<std::byte>(count * elements.key_bytes()), elements.key_bytes()};
  }
  // Whatever was taken after `used()` gave this is free again.
  void GiveBack(int64_t used) { used_ = used; }

  // `launch(stream)` is skipped after an error.
  void Launch(const auto& launch) {
    if (stream_ && error_ == cudaSuccess) error_ = launch(*stream_);
  }

  int64_t used() const { return used_; }
  int64_t most() const { return most_; }
  cudaError_t error() const { return error_; }

  const Machine& machine;

 private:
  std::byte* scratch_ = nullptr;
  std::optional<cudaStream_t> stream_;
  int64_t used_ = 0;
  int64_t most_ = 0;
  cudaError_t error_ = cudaSuccess;
};

inline Rows DenseRows(const Elements& elements, const std::byte* data, int64_t outputs,
                      int64_t width) {
  return {elements, data, {.kept = {{outputs, width, 1}}, .reduced = {{width, 1, 1}}}};
}

inline Rows Gathered(Steps& steps, const Rows& rows, const Picking& picking) {
  const KeyArray keys = steps.TakeKeys(rows.elements, rows.outputs() * picking.width);
  steps.Launch([&](cudaStream_t stream) { return LaunchGather(rows, picking, keys, stream); });
  return DenseRows(rows.elements.AsKeys(), keys.data, rows.outputs(), picking.width);
}

inline Rows Contiguous(Steps& steps, const Rows& rows) {
  return rows.contiguous() ? rows : Gathered(steps, rows, {rows.count()});
}

void AddSelection(Steps& steps, const Rows& rows, const Selection& selection, std::byte* results);
void AddTop(Steps& steps, const Rows& rows, const Top& top, const OrderOutput& output);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_ORDER_STEPS_H_
