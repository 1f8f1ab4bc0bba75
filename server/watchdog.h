// Notices a device that hangs, which raises no error of its own.

#ifndef TENSORREDUCE_SERVER_WATCHDOG_H_
#define TENSORREDUCE_SERVER_WATCHDOG_H_

#include <memory>

#include "absl/time/time.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce {

// `backend`, whose Check gives UNAVAILABLE for good once a call on a lease, or the check itself,
// has taken `patience`. The call stays stuck. Waiting for a lease doesn't count, nor does holding
// one between calls, nor any time for which the process was stopped.
std::unique_ptr<Backend> Watched(std::unique_ptr<Backend> backend, absl::Duration patience);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_WATCHDOG_H_
