// A backend and a lease that pass everything on to another. Derive from them to change a part.

#ifndef TENSORREDUCE_SERVER_FORWARDING_BACKEND_H_
#define TENSORREDUCE_SERVER_FORWARDING_BACKEND_H_

#include <memory>
#include <string>
#include <utility>

#include "kernels/runtime/backend.h"

namespace tensorreduce {

class ForwardingLease : public Lease {
 public:
  explicit ForwardingLease(std::unique_ptr<Lease> lease) : lease_(std::move(lease)) {}

  const Machine& machine() const override { return lease_->machine(); }
  absl::Status Upload(const absl::Cord& host, std::byte* destination) override {
    return lease_->Upload(host, destination);
  }
  absl::StatusOr<const std::byte*> Stage(const absl::Cord& host) override {
    return lease_->Stage(host);
  }
  absl::StatusOr<const std::byte*> StageInPlace(absl::Span<const std::byte> host) override {
    return lease_->StageInPlace(host);
  }
  absl::StatusOr<const std::byte*> StagePrior(const absl::Cord& host) override {
    return lease_->StagePrior(host);
  }
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) override { return lease_->Reserve(bytes); }
  absl::StatusOr<std::byte*> ReserveShared(int64_t bytes) override {
    return lease_->ReserveShared(bytes);
  }
  absl::StatusOr<std::byte*> OutputFor(absl::Span<std::byte> host) override {
    return lease_->OutputFor(host);
  }
  absl::Status Download(const std::byte* source, absl::Span<std::byte> host) override {
    return lease_->Download(source, host);
  }
  absl::Status Reduce(const Plan& plan, const std::byte* input, std::byte* output) override {
    return lease_->Reduce(plan, input, output);
  }
  absl::Status Join(const Plan& plan, const std::byte* input, const Joining& joining) override {
    return lease_->Join(plan, input, joining);
  }
  absl::Status Recount(const Plan& plan, const std::byte* input,
                       absl::Span<const int64_t> positions, int64_t* records) override {
    return lease_->Recount(plan, input, positions, records);
  }
  absl::Status Scan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    const ScanCarry& carry) override {
    return lease_->Scan(plan, input, output, carry);
  }
  absl::Status Order(const OrderTask& task, const std::byte* input,
                     const OrderOutput& output) override {
    return lease_->Order(task, input, output);
  }
  absl::Status Form(const OperandPlan& plan, const std::byte* input,
                    const Joining& joining) override {
    return lease_->Form(plan, input, joining);
  }
  absl::Status Wait() override { return lease_->Wait(); }

 private:
  std::unique_ptr<Lease> lease_;
};

// A lease that keeps a guard, such as an absl::Cleanup, until the lease ends and its work is done.
template <typename Guard>
class GuardedLease final : public ForwardingLease {
 public:
  GuardedLease(std::unique_ptr<Lease> lease, Guard guard)
      : ForwardingLease(std::move(lease)), guard_(std::move(guard)) {}
  // The lease within would otherwise wait after the guard has gone.
  ~GuardedLease() override { Wait().IgnoreError(); }

 private:
  Guard guard_;
};

class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

  std::string_view name() const override { return backend_->name(); }
  std::string description() const override { return backend_->description(); }
  int capacity() const override { return backend_->capacity(); }
  int64_t device_bytes() const override { return backend_->device_bytes(); }
  std::unique_ptr<Lease> Acquire() override { return backend_->Acquire(); }
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override { return backend_->Allocate(bytes); }
  absl::StatusOr<Buffer> AllocateHost(int64_t bytes) override {
    return backend_->AllocateHost(bytes);
  }
  absl::Status Check() override { return backend_->Check(); }

 private:
  std::unique_ptr<Backend> backend_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_FORWARDING_BACKEND_H_
