#include "kernels/cuda/backend.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/cuda/node_arena.h"
#include "kernels/cuda/operands/enqueue.h"
#include "kernels/cuda/order/enqueue.h"
#include "kernels/cuda/probe.h"
#include "kernels/cuda/router.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/staged_stream.h"
#include "kernels/plan/machine.h"
#include "kernels/runtime/host_bytes.h"
#include "kernels/runtime/lease_pool.h"
#include "kernels/runtime/scratch.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using cuda::ToStatus;

struct Slot {
  cuda::StagedStream stream;
  Scratch input;
  Scratch prior;
  Scratch output;
  Scratch partials;
  Scratch shared;
  cuda::NodeArena nodes;
};

class CudaLease final : public Lease {
 public:
  CudaLease(LeasePool<Slot>::Loan slot, const Machine& machine)
      : slot_(std::move(slot)), machine_(machine) {}
  ~CudaLease() override {
    slot_->stream.Wait().IgnoreError();
    for (Scratch* scratch :
         {&slot_->input, &slot_->prior, &slot_->output, &slot_->partials, &slot_->shared})
      scratch->Trim();
  }

  const Machine& machine() const override { return machine_; }

  absl::Status Upload(const absl::Cord& host, std::byte* destination) override {
    return slot_->stream.Upload(host, destination);
  }
  absl::StatusOr<const std::byte*> Stage(const absl::Cord& host) override {
    if (host.size() <= cuda::StagedStream::kBoxBytes) {
      TR_RETURN_IF_ERROR(Wait());
      CopyCord(host, slot_->stream.inbox());
      return slot_->stream.inbox();
    }
    TR_ASSIGN_OR_RETURN(std::byte* const input,
                        slot_->input.Reserve(static_cast<int64_t>(host.size())));
    TR_RETURN_IF_ERROR(Upload(host, input));
    return input;
  }
  absl::StatusOr<const std::byte*> StageInPlace(absl::Span<const std::byte> host) override {
    TR_ASSIGN_OR_RETURN(std::byte* const input, slot_->input.Reserve(std::ssize(host)));
    TR_RETURN_IF_ERROR(slot_->stream.UploadPinned(host, input));
    return input;
  }
  absl::StatusOr<const std::byte*> StagePrior(const absl::Cord& host) override {
    TR_ASSIGN_OR_RETURN(std::byte* const prior,
                        slot_->prior.Reserve(static_cast<int64_t>(host.size())));
    TR_RETURN_IF_ERROR(Upload(host, prior));
    return prior;
  }
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) override { return slot_->prior.Reserve(bytes); }
  absl::StatusOr<std::byte*> ReserveShared(int64_t bytes) override {
    return slot_->shared.Reserve(bytes);
  }
  absl::StatusOr<std::byte*> OutputFor(absl::Span<std::byte> host) override {
    if (host.size() <= cuda::StagedStream::kBoxBytes) return slot_->stream.outbox();
    return slot_->output.Reserve(std::ssize(host));
  }
  absl::Status Download(const std::byte* source, absl::Span<std::byte> host) override {
    return slot_->stream.Download(source, host);
  }
  absl::Status Reduce(const Plan& plan, const std::byte* input, std::byte* output) override {
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    return ToStatus(cuda::Enqueue(plan, input, output, nullptr, scratch, slot_->stream.Use()),
                    "launching a reduction");
  }
  absl::Status Join(const Plan& plan, const std::byte* input, const Joining& joining) override {
    if (plan.operands) return Busy(With(*plan.operands, input).Join(joining));
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    return ToStatus(cuda::Enqueue(plan, input, nullptr, &joining, scratch, slot_->stream.Use()),
                    "launching a reduction");
  }
  absl::Status Recount(const Plan& plan, const std::byte* input,
                       absl::Span<const int64_t> positions, int64_t* records) override {
    if (plan.operands) return Busy(With(*plan.operands, input).Recount(positions, records));
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    return ToStatus(
        cuda::EnqueueRecords(plan, input, positions, records, scratch, slot_->stream.Use()),
        "launching a recount");
  }
  absl::Status Scan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    const ScanCarry& carry) override {
    TR_ASSIGN_OR_RETURN(const cuda::ScanNodes nodes, slot_->nodes.Next(plan, slot_->stream.Use()));
    return ToStatus(cuda::Enqueue(plan, input, output, carry, nodes, slot_->stream.Use()),
                    "launching a scan");
  }
  absl::Status Order(const OrderTask& task, const std::byte* input,
                     const OrderOutput& output) override {
    return cuda::Enqueue(task, input, output, *this, slot_->partials, slot_->stream.Use());
  }
  absl::Status Form(const OperandPlan& plan, const std::byte* input,
                    const Joining& joining) override {
    return With(plan, input).Form(joining);
  }
  absl::Status Wait() override { return slot_->stream.Wait(); }

 private:
  cuda::OperandWork With(const OperandPlan& plan, const std::byte* input) {
    return {plan, input, *this, slot_->partials, slot_->stream.Use()};
  }
  // For work that waited for the stream, and then enqueued more.
  absl::Status Busy(absl::Status status) {
    slot_->stream.Use();
    return status;
  }

  LeasePool<Slot>::Loan slot_;
  const Machine& machine_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(const CudaOptions& options, const cudaDeviceProp& device)
      : options_(options),
        machine_{.multiprocessors = device.multiProcessorCount,
                 .shared_bytes = static_cast<int>(device.sharedMemPerMultiprocessor),
                 .threads = device.maxThreadsPerMultiProcessor},
        device_bytes_(static_cast<int64_t>(device.totalGlobalMem)),
        description_(absl::StrFormat("%s (sm_%d%d, %d multiprocessors, %d MiB)", device.name,
                                     device.major, device.minor, device.multiProcessorCount,
                                     device.totalGlobalMem >> 20)) {}

  absl::Status CreateStreams() {
    for (int i = 0; i < options_.leases; ++i) {
      TR_ASSIGN_OR_RETURN(cuda::StagedStream stream, cuda::StagedStream::Create());
      slots_.Add(std::make_unique<Slot>(std::move(stream), Scratch(*this), Scratch(*this),
                                        Scratch(*this), Scratch(*this), Scratch(*this),
                                        cuda::NodeArena(*this)));
    }
    return absl::OkStatus();
  }

  std::string_view name() const override { return "cuda"; }
  std::string description() const override { return description_; }
  int capacity() const override { return options_.leases; }
  int64_t device_bytes() const override { return device_bytes_; }

  std::unique_ptr<Lease> Acquire() override {
    // Should this fail, so will the lease's first call, which reports it.
    cudaSetDevice(options_.device);
    return std::make_unique<CudaLease>(slots_.Borrow(), machine_);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    void* memory = nullptr;
    cudaError_t error = cudaSetDevice(options_.device);
    if (error == cudaSuccess) error = cudaMalloc(&memory, std::max<int64_t>(bytes, 1));
    TR_RETURN_IF_ERROR(ToStatus(error, absl::StrFormat("allocating %d bytes", bytes)));
    // cudaFree waits for the kernels that may still be reading it.
    return Buffer(cuda::DeviceMemory(static_cast<std::byte*>(memory)));
  }

  absl::StatusOr<Buffer> AllocateHost(int64_t bytes) override {
    TR_RETURN_IF_ERROR(ToStatus(cudaSetDevice(options_.device), "pinning host memory"));
    TR_ASSIGN_OR_RETURN(cuda::PinnedMemory memory, cuda::Pin(bytes));
    return Buffer(std::move(memory));
  }

  absl::Status Check() override {
    cudaError_t error = cudaSetDevice(options_.device);
    // Nothing runs on the default stream, so all that it can report is an error of the context.
    if (error == cudaSuccess) error = cudaStreamQuery(nullptr);
    return ToStatus(error == cudaErrorNotReady ? cudaSuccess : error, "checking the device");
  }

 private:
  CudaOptions options_;
  Machine machine_;
  int64_t device_bytes_;
  std::string description_;
  LeasePool<Slot> slots_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> CreateCudaBackend(const CudaOptions& options) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return absl::UnavailableError("no NVIDIA driver is installed");
  }
  cudaDeviceProp device{};
  TR_RETURN_IF_ERROR(ToStatus(cudaSetDevice(options.device), "opening the GPU"));
  TR_RETURN_IF_ERROR(ToStatus(cudaGetDeviceProperties(&device, options.device), "opening the GPU"));
  TR_RETURN_IF_ERROR(ToStatus(cuda::ProbeKernelImage(),
                              absl::StrFormat("loading this build's kernels on %s (sm_%d%d)",
                                              device.name, device.major, device.minor)));
  auto backend = std::make_unique<CudaBackend>(options, device);
  TR_RETURN_IF_ERROR(backend->CreateStreams());
  return backend;
}

}  // namespace tensorreduce
