// `reduced`, with a device that fails on cue: SIGUSR1 breaks it for good, SIGUSR2 takes all its
// memory or gives it back, and SIGHUP makes its work hang. On CUDA the troubles are real, and on
// the CPU they are feigned.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <memory>
#include <thread>
#include <utility>

#include "kernels/cuda/real_faults.h"
#include "server/forwarding_backend.h"
#include "server/serve.h"
#include "server/watchdog.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

std::atomic<bool> broken = false;
std::atomic<bool> full = false;
std::atomic<bool> hanging = false;

absl::Status Health() {
  return broken ? absl::UnavailableError("a feigned fault") : absl::OkStatus();
}
absl::Status Room(size_t bytes) {
  return full && bytes >= 1 << 20 ? absl::ResourceExhaustedError("out of memory") : Health();
}

class FeigningLease final : public ForwardingLease {
 public:
  using ForwardingLease::ForwardingLease;

  absl::StatusOr<const std::byte*> Stage(const absl::Cord& host) override {
    TR_RETURN_IF_ERROR(Room(host.size()));
    return ForwardingLease::Stage(host);
  }
  absl::Status Wait() override {
    while (hanging) pause();
    TR_RETURN_IF_ERROR(ForwardingLease::Wait());
    return Health();
  }
};

class FeigningBackend final : public ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;

  std::unique_ptr<Lease> Acquire() override {
    return std::make_unique<FeigningLease>(ForwardingBackend::Acquire());
  }
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    TR_RETURN_IF_ERROR(Room(bytes));
    return ForwardingBackend::Allocate(bytes);
  }
  absl::Status Check() override { return Health(); }
};

sigset_t Cues() {
  sigset_t cues;
  sigemptyset(&cues);
  sigaddset(&cues, SIGUSR1);
  sigaddset(&cues, SIGUSR2);
  sigaddset(&cues, SIGHUP);
  return cues;
}

void FollowCues(bool real) {
  const sigset_t cues = Cues();
  for (int cue = 0; sigwait(&cues, &cue) == 0 && cue != SIGUSR1;) {
    if (cue == SIGHUP) {
      hanging = true;
      if (real) cuda::LaunchHang();
      std::fputs("work will hang\n", stderr);
      continue;
    }
    full = !full;
    if (real) full ? cuda::TakeAllMemory() : cuda::GiveMemoryBack();
    std::fputs(full ? "memory taken\n" : "memory given back\n", stderr);
  }
  broken = true;
  if (real) cuda::LaunchIllegalWrite();
}

std::unique_ptr<Backend> Rig(std::unique_ptr<Backend> backend) {
  const bool real = backend->name() == "cuda";
  std::thread(FollowCues, real).detach();
  if (real) return backend;
  return Watched(std::make_unique<FeigningBackend>(std::move(backend)), absl::Seconds(10));
}

}  // namespace
}  // namespace tensorreduce

int main(int argc, char** argv) {
  const sigset_t cues = tensorreduce::Cues();
  pthread_sigmask(SIG_BLOCK, &cues, nullptr);
  return tensorreduce::Serve(argc, argv, tensorreduce::Rig);
}
