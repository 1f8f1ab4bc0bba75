#include "kernels/cpu/backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/cpu/operands/run.h"
#include "kernels/cpu/order/run.h"
#include "kernels/cpu/recount.h"
#include "kernels/cpu/schedule.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/plan/machine.h"
#include "kernels/runtime/host_bytes.h"
#include "kernels/runtime/lease_pool.h"
#include "kernels/runtime/scratch.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::Status StatusOf(bool finished) {
  return finished ? absl::OkStatus() : absl::CancelledError("the work was interrupted");
}

struct Slot {
  Scratch input;
  Scratch aside;
  Scratch partials;
  Scratch shared;
};

class CpuLease final : public Lease {
 public:
  CpuLease(LeasePool<Slot>::Loan slot, cpu::ThreadPool& pool)
      : slot_(std::move(slot)), pool_(pool) {}
  ~CpuLease() override {
    for (Scratch* scratch : {&slot_->input, &slot_->aside, &slot_->partials, &slot_->shared})
      scratch->Trim();
  }

  const Machine& machine() const override { return machine_; }

  absl::Status Upload(const absl::Cord& host, std::byte* destination) override {
    CopyCord(host, destination);
    return absl::OkStatus();
  }
  absl::StatusOr<const std::byte*> Stage(const absl::Cord& host) override {
    // CPU kernels read the view's elements and nothing else, so flat bytes serve where they lie.
    staged_ = host;
    const std::optional<absl::string_view> flat = staged_.TryFlat();
    if (flat && reinterpret_cast<uintptr_t>(flat->data()) % alignof(double) == 0) {
      return reinterpret_cast<const std::byte*>(flat->data());
    }
    TR_ASSIGN_OR_RETURN(std::byte* const input,
                        slot_->input.Reserve(static_cast<int64_t>(host.size())));
    CopyCord(host, input);
    return input;
  }
  absl::StatusOr<const std::byte*> StageInPlace(absl::Span<const std::byte> host) override {
    return host.data();
  }
  absl::StatusOr<const std::byte*> StagePrior(const absl::Cord& host) override {
    prior_ = host;
    return reinterpret_cast<const std::byte*>(prior_.Flatten().data());
  }
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) override { return slot_->aside.Reserve(bytes); }
  absl::StatusOr<std::byte*> ReserveShared(int64_t bytes) override {
    return slot_->shared.Reserve(bytes);
  }
  absl::StatusOr<std::byte*> OutputFor(absl::Span<std::byte> host) override { return host.data(); }
  absl::Status Download(const std::byte* source, absl::Span<std::byte> host) override {
    if (source != host.data()) std::memcpy(host.data(), source, host.size());
    return absl::OkStatus();
  }
  absl::Status Reduce(const Plan& plan, const std::byte* input, std::byte* output) override {
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    return StatusOf(cpu::Run(plan, input, output, nullptr, scratch, pool_));
  }
  absl::Status Join(const Plan& plan, const std::byte* input, const Joining& joining) override {
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    if (plan.operands) return cpu::OperandWork(*plan.operands, input, scratch, pool_).Join(joining);
    if (joining.misfit != nullptr) *joining.misfit = {};
    return StatusOf(cpu::Run(plan, input, nullptr, &joining, scratch, pool_));
  }
  absl::Status Recount(const Plan& plan, const std::byte* input,
                       absl::Span<const int64_t> positions, int64_t* records) override {
    if (!plan.operands) return StatusOf(cpu::RecordDoubts(plan, input, positions, records, pool_));
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    return cpu::OperandWork(*plan.operands, input, scratch, pool_).Recount(positions, records);
  }
  absl::Status Scan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    const ScanCarry& carry) override {
    TR_ASSIGN_OR_RETURN(std::byte* const scratch, slot_->partials.Reserve(plan.scratch_bytes));
    return StatusOf(cpu::Run(plan, input, output, carry, scratch, pool_));
  }
  absl::Status Order(const OrderTask& task, const std::byte* input,
                     const OrderOutput& output) override {
    return StatusOf(cpu::Run(task, input, output, pool_));
  }
  absl::Status Form(const OperandPlan& plan, const std::byte* input,
                    const Joining& joining) override {
    return cpu::OperandWork(plan, input, nullptr, pool_).Form(joining);
  }
  absl::Status Wait() override { return absl::OkStatus(); }

 private:
  LeasePool<Slot>::Loan slot_;
  cpu::ThreadPool& pool_;
  Machine machine_;
  absl::Cord staged_;
  absl::Cord prior_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const CpuOptions& options)
      : leases_(options.leases), pool_(options.threads, options.interrupted) {
    for (int i = 0; i < leases_; ++i)
      slots_.Add(
          std::make_unique<Slot>(Scratch(*this), Scratch(*this), Scratch(*this), Scratch(*this)));
  }

  std::string_view name() const override { return "cpu"; }
  std::string description() const override {
    return absl::StrFormat("%d threads", pool_.threads());
  }
  int capacity() const override { return leases_; }

  std::unique_ptr<Lease> Acquire() override {
    return std::make_unique<CpuLease>(slots_.Borrow(), pool_);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    // Huge pages spare strided reads a TLB miss on every row.
    constexpr int64_t kHugePage = 2 << 20;
    const int64_t alignment = bytes >= kHugePage ? kHugePage : kBufferAlignment;
    const int64_t size = RoundUp(std::max<int64_t>(bytes, 1), alignment);
    void* const memory = std::aligned_alloc(alignment, size);
    if (memory == nullptr) {
      return absl::ResourceExhaustedError(absl::StrFormat("out of memory for %d bytes", bytes));
    }
    if (alignment == kHugePage) madvise(memory, size, MADV_HUGEPAGE);
    return Buffer(static_cast<std::byte*>(memory), std::free);
  }

 private:
  int leases_;
  cpu::ThreadPool pool_;
  LeasePool<Slot> slots_;
};

}  // namespace

std::unique_ptr<Backend> CreateCpuBackend(const CpuOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace tensorreduce
