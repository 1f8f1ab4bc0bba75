// Tells ThreadSanitizer the order that absl::Mutex and a shared absl::Status give, which it can't
// see inside the prebuilt library. The linker's --wrap sends the project's calls here. This file is
// not instrumented.

#include <sanitizer/tsan_interface.h>
#include <sched.h>

#include "absl/synchronization/mutex.h"

static_assert(ABSL_LTS_RELEASE_VERSION == 20260526, "update the names here and in BUILD.bazel");

#define TR_MUTEX "_ZN4absl12lts_202605265Mutex"

// Declares the library's own method as Real`name`, and begins the function that takes its place.
#define TR_WRAP(result, name, mangled, ...)              \
  result Real##name(__VA_ARGS__) asm("__real_" mangled); \
  result name(__VA_ARGS__) asm("__wrap_" mangled);       \
  result name(__VA_ARGS__)

namespace tensorreduce::sanitizers {
namespace {

using absl::Condition;
using absl::Mutex;
using absl::synchronization_internal::KernelTimeout;

// Readers leave their mark at an address of their own, so that they order writers but not each
// other.
void* Writes(Mutex* mutex) { return mutex; }
void* Reads(Mutex* mutex) { return reinterpret_cast<char*>(mutex) + 1; }

void AfterEveryHolder(Mutex* mutex) {
  __tsan_acquire(Writes(mutex));
  __tsan_acquire(Reads(mutex));
}

// Any thread that holds the mutex may evaluate a waiter's condition, even as it unlocks.
struct Waiter {
  Waiter(Mutex* mutex, const Condition& awaited) : mutex(mutex), awaited(awaited) {
    __tsan_release(this);
  }
  ~Waiter() { AfterEveryHolder(mutex); }

  static bool Evaluate(Waiter* waiter) {
    __tsan_acquire(waiter);
    __tsan_acquire(Writes(waiter->mutex));
    const bool holds = waiter->awaited.Eval();
    __tsan_release(Reads(waiter->mutex));
    return holds;
  }

  Mutex* mutex;
  const Condition& awaited;
};

}  // namespace

TR_WRAP(void, Lock, TR_MUTEX "4lockEv", Mutex* mutex) {
  RealLock(mutex);
  AfterEveryHolder(mutex);
}

TR_WRAP(void, Unlock, TR_MUTEX "6unlockEv", Mutex* mutex) {
  __tsan_release(Writes(mutex));
  RealUnlock(mutex);
}

TR_WRAP(void, LockShared, TR_MUTEX "11lock_sharedEv", Mutex* mutex) {
  RealLockShared(mutex);
  __tsan_acquire(Writes(mutex));
}

TR_WRAP(void, UnlockShared, TR_MUTEX "13unlock_sharedEv", Mutex* mutex) {
  __tsan_release(Reads(mutex));
  RealUnlockShared(mutex);
}

TR_WRAP(bool, Await,
        TR_MUTEX "11AwaitCommonERKNS0_9ConditionENS0_24synchronization_internal13KernelTimeoutE",
        Mutex* mutex, const Condition& condition, KernelTimeout timeout) {
  Waiter waiter(mutex, condition);
  __tsan_release(Writes(mutex));
  return RealAwait(mutex, Condition(&Waiter::Evaluate, &waiter), timeout);
}

TR_WRAP(bool, LockWhen,
        TR_MUTEX
        "14LockWhenCommonERKNS0_9ConditionENS0_24synchronization_internal13KernelTimeoutEb",
        Mutex* mutex, const Condition& condition, KernelTimeout timeout, bool write) {
  Waiter waiter(mutex, condition);
  return RealLockWhen(mutex, Condition(&Waiter::Evaluate, &waiter), timeout, write);
}

// The copy that goes last frees what the others have read.
TR_WRAP(void, Unref, "_ZNK4absl12lts_2026052615status_internal9StatusRep5UnrefEv", void* status) {
  // Keeps the marks in the order of the count's changes, by a lock that the sanitizer doesn't see.
  static int busy = 0;
  while (__atomic_exchange_n(&busy, 1, __ATOMIC_ACQUIRE) != 0) sched_yield();
  __tsan_acquire(status);
  __tsan_release(status);
  RealUnref(status);
  __atomic_store_n(&busy, 0, __ATOMIC_RELEASE);
}

}  // namespace tensorreduce::sanitizers
