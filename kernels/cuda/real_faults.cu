#include <vector>

#include "kernels/cuda/real_faults.h"

namespace tensorreduce::cuda {
namespace {

__global__ void Write(int* address) { *address = 1; }

__global__ void Spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) __nanosleep(1000);
}

// Not the default stream, which is the one that the backend asks.
cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

std::vector<void*>& Taken() {
  static std::vector<void*> taken;
  return taken;
}

}  // namespace

void LaunchIllegalWrite() { Write<<<1, 1, 0, NewStream()>>>(nullptr); }

void LaunchHang() {
  constexpr int kThreads = 256;
  cudaDeviceProp device{};
  cudaGetDeviceProperties(&device, 0);
  const int blocks = device.multiProcessorCount * device.maxThreadsPerMultiProcessor / kThreads;
  Spin<<<blocks, kThreads, 0, NewStream()>>>(1LL << 38);
}

void TakeAllMemory() {
  for (size_t bytes = size_t{1} << 36; bytes >= size_t{1} << 18; bytes /= 2) {
    for (void* memory = nullptr; cudaMalloc(&memory, bytes) == cudaSuccess;)
      Taken().push_back(memory);
  }
  cudaGetLastError();
}

void GiveMemoryBack() {
  for (void* memory : Taken()) cudaFree(memory);
  Taken().clear();
}

}  // namespace tensorreduce::cuda
