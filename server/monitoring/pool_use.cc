#include "server/monitoring/pool_use.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "server/engine/stopwatch.h"
#include "server/forwarding_backend.h"

namespace tensorreduce {
namespace {

class MeteredLease final : public ForwardingLease {
 public:
  MeteredLease(std::unique_ptr<Lease> lease, PoolUse& use)
      : ForwardingLease(std::move(lease)), use_(use) {
    ++use_.busy;
  }
  ~MeteredLease() override {
    use_.busy_seconds += held_.Lap();
    --use_.busy;
  }

 private:
  PoolUse& use_;
  Stopwatch held_;
};

class MeteredBackend final : public ForwardingBackend {
 public:
  MeteredBackend(std::unique_ptr<Backend> backend, PoolUse& use)
      : ForwardingBackend(std::move(backend)), use_(use) {}

  std::unique_ptr<Lease> Acquire() override {
    ++use_.waiting;
    const absl::Cleanup served = [this] { --use_.waiting; };
    return std::make_unique<MeteredLease>(ForwardingBackend::Acquire(), use_);
  }

 private:
  PoolUse& use_;
};

}  // namespace

std::unique_ptr<Backend> Metered(std::unique_ptr<Backend> backend, PoolUse& use) {
  return std::make_unique<MeteredBackend>(std::move(backend), use);
}

}  // namespace tensorreduce
