// The backend that a server's options ask for.

#ifndef TENSORREDUCE_SERVER_CHOOSE_BACKEND_H_
#define TENSORREDUCE_SERVER_CHOOSE_BACKEND_H_

#include <memory>

#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"
#include "server/options.h"

namespace tensorreduce {

// Logs which, and why.
absl::StatusOr<std::unique_ptr<Backend>> ChooseBackend(const ServerOptions& options);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_CHOOSE_BACKEND_H_
