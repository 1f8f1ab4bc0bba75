#include "kernels/cuda/borrowed_stream.h"

#include <cudaTypedefs.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/cuda/operands/enqueue.h"
#include "kernels/cuda/order/enqueue.h"
#include "kernels/cuda/router.h"
#include "kernels/cuda/runtime.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using cuda::ToStatus;

constexpr std::string_view kWaiting =
    "work with a state or with groups, check weights, or check that an integer result fits";

template <typename Function>
Function DriverFunction(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 4000, cudaEnableDefault);
  return reinterpret_cast<Function>(function);
}

// The thread's context, to be put back. Doing that with cudaSetDevice would take some hundred MiB
// of device 0 in a process that has never used it.
class SavedContext {
 public:
  SavedContext() { DriverFunction<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent")(&context_); }
  SavedContext(const SavedContext&) = delete;
  ~SavedContext() { DriverFunction<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent")(context_); }

 private:
  CUcontext context_ = nullptr;
};

class BorrowedStream final : public BorrowedLease {
 public:
  BorrowedStream(cudaStream_t stream, StreamAllocator allocate)
      : stream_(stream), allocate_(allocate) {}

  absl::Status Open(int device) {
    int current = 0;
    cudaError_t error = cudaGetDevice(&current);
    if (error == cudaSuccess && current != device) {
      saved_.emplace();
      error = cudaSetDevice(device);
    }
    for (const auto& [value, attribute] :
         {std::pair{&machine_.multiprocessors, cudaDevAttrMultiProcessorCount},
          {&machine_.shared_bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor},
          {&machine_.threads, cudaDevAttrMaxThreadsPerMultiProcessor}}) {
      if (error == cudaSuccess) error = cudaDeviceGetAttribute(value, attribute, device);
    }
    return ToStatus(error, "opening the GPU");
  }

  const Machine& machine() const override { return machine_; }

  absl::Status Upload(const absl::Cord& host, std::byte* destination) override {
    TR_RETURN_IF_ERROR(CheckNotCapturing(
        "take an empty input, or a prior, bins or several quantiles from the host"));
    for (const std::string_view chunk : host.Chunks()) {
      TR_RETURN_IF_ERROR(ToStatus(
          cudaMemcpyAsync(destination, chunk.data(), chunk.size(), cudaMemcpyHostToDevice, stream_),
          "copying to the GPU"));
      destination += chunk.size();
    }
    return absl::OkStatus();
  }
  absl::StatusOr<const std::byte*> Stage(const absl::Cord& host) override {
    TR_ASSIGN_OR_RETURN(std::byte* const staged, allocate_(std::max<int64_t>(std::ssize(host), 1)));
    TR_RETURN_IF_ERROR(Upload(host, staged));
    return staged;
  }
  absl::StatusOr<const std::byte*> StageInPlace(absl::Span<const std::byte> host) override {
    return host.data();
  }
  absl::StatusOr<const std::byte*> StagePrior(const absl::Cord& host) override {
    return Stage(host);
  }
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) override { return aside_.Reserve(bytes); }
  absl::StatusOr<std::byte*> ReserveShared(int64_t bytes) override {
    return shared_.Reserve(bytes);
  }
  absl::StatusOr<std::byte*> OutputFor(absl::Span<std::byte> host) override {
    return output_.Reserve(std::ssize(host));
  }
  absl::Status Download(const std::byte* source, absl::Span<std::byte> host) override {
    TR_RETURN_IF_ERROR(CheckNotCapturing(kWaiting));
    TR_RETURN_IF_ERROR(
        ToStatus(cudaMemcpyAsync(host.data(), source, host.size(), cudaMemcpyDeviceToHost, stream_),
                 "copying from the GPU"));
    return Wait();
  }
  absl::Status Reduce(const Plan& plan, const std::byte* input, std::byte* output) override {
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, partials_.Reserve(plan.scratch_bytes));
    return ToStatus(cuda::Enqueue(plan, input, output, nullptr, scratch, stream_),
                    "launching a reduction");
  }
  absl::Status Join(const Plan& plan, const std::byte* input, const Joining& joining) override {
    if (plan.operands) return With(*plan.operands, input).Join(joining);
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, partials_.Reserve(plan.scratch_bytes));
    return ToStatus(cuda::Enqueue(plan, input, nullptr, &joining, scratch, stream_),
                    "launching a reduction");
  }
  absl::Status Recount(const Plan& plan, const std::byte* input,
                       absl::Span<const int64_t> positions, int64_t* records) override {
    if (plan.operands) return With(*plan.operands, input).Recount(positions, records);
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, partials_.Reserve(plan.scratch_bytes));
    return ToStatus(cuda::EnqueueRecords(plan, input, positions, records, scratch, stream_),
                    "launching a recount");
  }
  absl::Status Scan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    const ScanCarry& carry) override {
    TR_ASSIGN_OR_RETURN(std::byte* const nodes, partials_.Reserve(plan.scratch_bytes));
    // A graph replays the same epoch, so the nodes are cleared each time.
    cudaError_t error = cudaSuccess;
    if (plan.scratch_bytes > 0) error = cudaMemsetAsync(nodes, 0, plan.scratch_bytes, stream_);
    if (error == cudaSuccess)
      error = cuda::Enqueue(plan, input, output, carry, {nodes, 1}, stream_);
    return ToStatus(error, "launching a scan");
  }
  absl::Status Order(const OrderTask& task, const std::byte* input,
                     const OrderOutput& output) override {
    return cuda::Enqueue(task, input, output, *this, partials_, stream_);
  }
  absl::Status Form(const OperandPlan& plan, const std::byte* input,
                    const Joining& joining) override {
    return With(plan, input).Form(joining);
  }
  absl::Status Wait() override {
    TR_RETURN_IF_ERROR(CheckNotCapturing(kWaiting));
    return ToStatus(cudaStreamSynchronize(stream_), "waiting for the GPU");
  }

  // Any size but 0, which is the host's.
  int64_t device_bytes() const override { return INT64_MAX; }
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    TR_ASSIGN_OR_RETURN(std::byte* const memory, allocate_(std::max<int64_t>(bytes, 1)));
    return Buffer(Buffer(), memory);
  }

 private:
  cuda::OperandWork With(const OperandPlan& plan, const std::byte* input) {
    return {plan, input, *this, partials_, stream_};
  }

  absl::Status CheckNotCapturing(std::string_view doing) const {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    TR_RETURN_IF_ERROR(ToStatus(cudaStreamIsCapturing(stream_, &capture), "asking the stream"));
    if (capture == cudaStreamCaptureStatusNone) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrFormat("a CUDA graph can't %s", doing));
  }

  cudaStream_t stream_;
  StreamAllocator allocate_;
  Machine machine_;
  std::optional<SavedContext> saved_;
  // The caller's allocator keeps memory for later calls, so these take no slack.
  Scratch aside_{*this, /*slack=*/false};
  Scratch shared_{*this, /*slack=*/false};
  Scratch output_{*this, /*slack=*/false};
  Scratch partials_{*this, /*slack=*/false};
};

}  // namespace

absl::StatusOr<std::unique_ptr<BorrowedLease>> BorrowCudaStream(int device, void* stream,
                                                                StreamAllocator allocate) {
  auto lease = std::make_unique<BorrowedStream>(static_cast<cudaStream_t>(stream), allocate);
  TR_RETURN_IF_ERROR(lease->Open(device));
  return lease;
}

}  // namespace tensorreduce
