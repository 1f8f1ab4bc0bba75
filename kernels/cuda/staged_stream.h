// A stream with pinned staging. Copies go through two chunks in turn, so that the host fills or
// drains one while the other crosses the link.

#ifndef TENSORREDUCE_KERNELS_CUDA_STAGED_STREAM_H_
#define TENSORREDUCE_KERNELS_CUDA_STAGED_STREAM_H_

#include <array>
#include <cstddef>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "kernels/cuda/runtime.h"

namespace tensorreduce::cuda {

class StagedStream {
 public:
  // Kernels read an input and write an output this small in pinned memory, which spares two copies.
  static constexpr size_t kBoxBytes = 8192;

  static absl::StatusOr<StagedStream> Create();

  // For enqueuing work.
  cudaStream_t Use() {
    busy_ = true;
    return stream_.get();
  }
  std::byte* inbox() const { return inbox_.get(); }
  std::byte* outbox() const { return outbox_.get(); }

  // Returns once `host` has been read; the copy may still be under way.
  absl::Status Upload(const absl::Cord& host, std::byte* device);
  // `host` is read as the copy runs.
  absl::Status UploadPinned(absl::Span<const std::byte> host, std::byte* device);
  // Returns once `host` has been written.
  absl::Status Download(const std::byte* device, absl::Span<std::byte> host);
  absl::Status Wait();

 private:
  // Large enough to reach the link's rate, and small enough to start it early.
  static constexpr size_t kChunkBytes = size_t{2} << 20;

  struct Chunk {
    PinnedMemory memory;
    // Fires when the last copy to or from `memory` is done.
    Event idle;
  };

  StagedStream() = default;

  absl::Status Copy(Chunk& chunk, void* to, const void* from, size_t size, cudaMemcpyKind kind);

  std::array<Chunk, 2> chunks_;
  PinnedMemory inbox_;
  PinnedMemory outbox_;
  // Work has been enqueued since the last Wait that succeeded.
  bool busy_ = false;
  Stream stream_;
};

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_STAGED_STREAM_H_
