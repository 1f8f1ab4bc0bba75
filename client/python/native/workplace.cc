#include "client/python/native/workplace.h"

#include <pthread.h>
#include <xmmintrin.h>

#include <cstdlib>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/borrowed_stream.h"
#include "tensor/status_macros.h"

namespace tensorreduce::python {
namespace {

// Set while this thread works without the GIL.
thread_local PyThreadState* released = nullptr;

void ReleaseGil() { released = PyEval_SaveThread(); }

void RetakeGil() {
  SleepIfExiting([] { PyEval_RestoreThread(released); });
}

auto WithGil(const auto& work) {
  RetakeGil();
  const absl::Cleanup release = ReleaseGil;
  return work();
}

// Runs any signal handlers that are due. One that raises leaves its exception set.
bool Interrupted() {
  return WithGil([] { return PyErr_CheckSignals() != 0; });
}

// The caller may have turned subnormals off, as torch.set_flush_denormal does.
auto DefaultArithmetic() {
  const unsigned before = _mm_getcsr();
  _mm_setcsr(_MM_MASK_MASK);
  return absl::Cleanup([before] { _mm_setcsr(before); });
}

// Needs the GIL. It is never destroyed: a daemon thread may be using it at exit, and a forked
// child, which has none of its threads, makes another.
Backend& CpuBackend() {
  static Backend* backend = nullptr;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { backend = nullptr; });
  if (backend != nullptr) return *backend;
  CpuOptions options{.leases = 64, .interrupted = Interrupted};
  const char* const threads = std::getenv("TENSORREDUCE_THREADS");
  if (threads != nullptr && (!absl::SimpleAtoi(threads, &options.threads) || options.threads < 0 ||
                             options.threads > 4096)) {
    throw nb::value_error("TENSORREDUCE_THREADS must be from 1 to 4096, or 0 for one a core");
  }
  // Threads inherit this.
  const auto arithmetic = DefaultArithmetic();
  backend = CreateCpuBackend(options).release();
  return *backend;
}

}  // namespace

void WorkOnHost(absl::FunctionRef<absl::Status()> work) {
  OkOrRaise([&] {
    ReleaseGil();
    const absl::Cleanup retake = RetakeGil;
    const auto arithmetic = DefaultArithmetic();
    return work();
  }());
}

void WorkBeside(const Borrowed& array, absl::FunctionRef<absl::Status(Lease&, Allocator&)> work) {
  if (!array.device) {
    Backend& backend = CpuBackend();
    return WorkOnHost([&] { return work(*backend.Acquire(), backend); });
  }
  // The library's allocator gives this memory out again only for later work on the same stream.
  std::vector<Borrowed> scratch;
  const auto allocate = [&](int64_t bytes) -> absl::StatusOr<std::byte*> {
    return WithGil([&] {
      return scratch.emplace_back(array.Sibling(nb::make_tuple(bytes), DType::kUint8)).buffer;
    });
  };
  WorkOnHost([&]() -> absl::Status {
    TR_ASSIGN_OR_RETURN(const auto lease, BorrowCudaStream(*array.device, array.stream, allocate));
    absl::Status status = work(*lease, *lease);
    if (array.lender.waits) status.Update(lease->Wait());
    return status;
  });
}

}  // namespace tensorreduce::python
