#include "bench/roof.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "bench/cuda_status.h"
#include "bench/data.h"
#include "bench/parallel.h"
#include "bench/read_kernel.h"
#include "bench/timing.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// Reads a mebibyte as `streams` interleaved parts: some CPUs prefetch several faster than one.
__attribute__((target_clones("avx512f", "avx2", "default"))) uint64_t
ReadMebibyte(const std::byte* data, int streams) {
  constexpr int kWords = 8;
  uint64_t folded[kWords] = {};
  const int64_t part = kMebibyte / streams;
  for (int64_t at = 0; at < part; at += sizeof(folded)) {
    for (int stream = 0; stream < streams; ++stream) {
      const auto* line = reinterpret_cast<const uint64_t*>(data + stream * part + at);
#pragma GCC unroll 8
      for (int word = 0; word < kWords; ++word) folded[word] ^= line[word];
    }
  }
  uint64_t all = 0;
  for (const uint64_t word : folded) all ^= word;
  return all;
}

}  // namespace

absl::StatusOr<Roof> MeasureRoof(Backend& backend, Lease& lease, int64_t mebibytes,
                                 double batch_seconds) {
  constexpr int kCpuVariants = 4;
  const bool gpu = backend.name() == "cuda";
  const int64_t bytes = mebibytes * kMebibyte;
  const RandomData data({DType::kUint64, Distribution::kGeneral});
  TR_ASSIGN_OR_RETURN(const Buffer source, data.Upload(bytes / 8, backend, lease));
  TR_ASSIGN_OR_RETURN(const Buffer target, backend.Allocate(bytes));

  const auto wait = [&] { return gpu ? WaitForGpu() : absl::OkStatus(); };
  const auto gbs = [&](absl::FunctionRef<absl::Status()> launch) -> absl::StatusOr<double> {
    TR_RETURN_IF_ERROR(launch());
    TR_RETURN_IF_ERROR(wait());
    TR_ASSIGN_OR_RETURN(const double seconds, SecondsPerCall(launch, wait, batch_seconds));
    return static_cast<double>(bytes) / seconds / 1e9;
  };
  const auto read = [&](int variant) {
    if (gpu) return CudaStatus(LaunchRead(variant, source.get(), bytes, target.get()));
    std::atomic<uint64_t> sink = 0;
    ParallelFor(mebibytes, [&](int64_t i) {
      sink ^= ReadMebibyte(source.get() + i * kMebibyte, 1 << variant);
    });
    return absl::OkStatus();
  };
  const auto copy = [&] {
    if (gpu) {
      return CudaStatus(
          cudaMemcpyAsync(target.get(), source.get(), bytes, cudaMemcpyDeviceToDevice));
    }
    ParallelFor(mebibytes, [&](int64_t i) {
      std::memcpy(target.get() + i * kMebibyte, source.get() + i * kMebibyte, kMebibyte);
    });
    return absl::OkStatus();
  };

  double read_gbs = 0;
  for (int variant = 0; variant < (gpu ? kReadVariants : kCpuVariants); ++variant) {
    TR_ASSIGN_OR_RETURN(const double rate, gbs([&] { return read(variant); }));
    read_gbs = std::max(read_gbs, rate);
  }
  TR_ASSIGN_OR_RETURN(const double copied_gbs, gbs(copy));
  return Roof{read_gbs, 2 * copied_gbs};
}

}  // namespace tensorreduce::bench
