#include "kernels/cuda/staged_stream.h"

#include <algorithm>
#include <cstring>

#include "kernels/plan/machine.h"
#include "kernels/runtime/host_bytes.h"
#include "kernels/runtime/stream_copy.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cuda {

absl::StatusOr<StagedStream> StagedStream::Create() {
  StagedStream staged;
  cudaStream_t stream = nullptr;
  TR_RETURN_IF_ERROR(
      ToStatus(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
  staged.stream_.reset(stream);
  TR_ASSIGN_OR_RETURN(staged.inbox_, Pin(kBoxBytes));
  TR_ASSIGN_OR_RETURN(staged.outbox_, Pin(kBoxBytes));
  for (Chunk& chunk : staged.chunks_) {
    TR_ASSIGN_OR_RETURN(chunk.memory, Pin(kChunkBytes));
    cudaEvent_t event = nullptr;
    TR_RETURN_IF_ERROR(
        ToStatus(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event"));
    chunk.idle.reset(event);
  }
  return staged;
}

absl::Status StagedStream::Copy(Chunk& chunk, void* to, const void* from, size_t size,
                                cudaMemcpyKind kind) {
  TR_RETURN_IF_ERROR(ToStatus(cudaMemcpyAsync(to, from, size, kind, Use()), "copying"));
  return ToStatus(cudaEventRecord(chunk.idle.get(), Use()), "copying");
}

absl::Status StagedStream::Upload(const absl::Cord& host, std::byte* device) {
  for (size_t at = 0; at < host.size(); at += kChunkBytes) {
    Chunk& chunk = chunks_[at / kChunkBytes % 2];
    const absl::Cord part = host.Subcord(at, kChunkBytes);
    TR_RETURN_IF_ERROR(ToStatus(cudaEventSynchronize(chunk.idle.get()), "uploading"));
    if (host.size() < kChunkBytes) {
      CopyCord(part, chunk.memory.get());
    } else {
      StreamCord(part, chunk.memory.get());
    }
    TR_RETURN_IF_ERROR(
        Copy(chunk, device + at, chunk.memory.get(), part.size(), cudaMemcpyHostToDevice));
  }
  return absl::OkStatus();
}

absl::Status StagedStream::UploadPinned(absl::Span<const std::byte> host, std::byte* device) {
  return ToStatus(cudaMemcpyAsync(device, host.data(), host.size(), cudaMemcpyHostToDevice, Use()),
                  "uploading");
}

absl::Status StagedStream::Download(const std::byte* device, absl::Span<std::byte> host) {
  if (device == outbox()) {
    TR_RETURN_IF_ERROR(Wait());
    std::memcpy(host.data(), device, host.size());
    return absl::OkStatus();
  }
  // Each turn starts one chunk and drains the one before it.
  for (size_t at = 0; at < host.size() + kChunkBytes; at += kChunkBytes) {
    if (at < host.size()) {
      Chunk& chunk = chunks_[at / kChunkBytes % 2];
      TR_RETURN_IF_ERROR(Copy(chunk, chunk.memory.get(), device + at,
                              std::min(kChunkBytes, host.size() - at), cudaMemcpyDeviceToHost));
    }
    if (at > 0) {
      const Chunk& chunk = chunks_[(at / kChunkBytes - 1) % 2];
      const absl::Span<std::byte> part = host.subspan(at - kChunkBytes, kChunkBytes);
      TR_RETURN_IF_ERROR(ToStatus(cudaEventSynchronize(chunk.idle.get()), "downloading"));
      std::memcpy(part.data(), chunk.memory.get(), part.size());
    }
  }
  return absl::OkStatus();
}

absl::Status StagedStream::Wait() {
  if (busy_) TR_RETURN_IF_ERROR(ToStatus(cudaStreamSynchronize(stream_.get()), "running a kernel"));
  busy_ = false;
  return absl::OkStatus();
}

}  // namespace tensorreduce::cuda
