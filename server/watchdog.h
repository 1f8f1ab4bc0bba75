// Notices a device that hangs, which raises no error of its own.

#ifndef TENSORREDUCE_SERVER_WATCHDOG_H_
#define TENSORREDUCE_SERVER_WATCHDOG_H_

#include <memory>

#include "absl/time/time.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce {

// `backend`, whose Check gives UNAVAILABLE for good once a lease has been held for `patience`, or
// the check itself has taken that long. The holder stays stuck. So nobody may hold a lease while
// waiting for anything but the device. Waiting for a lease doesn't count, nor does any time for
// which the process was stopped.
std::unique_ptr<Backend> Watched(std::unique_ptr<Backend> backend, absl::Duration patience);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_WATCHDOG_H_
