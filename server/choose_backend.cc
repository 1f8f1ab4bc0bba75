#include "server/choose_backend.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "server/watchdog.h"
#include "spdlog/logger.h"

namespace tensorreduce {
namespace {

// A piece of work takes some tens of milliseconds at most.
constexpr absl::Duration kGpuPatience = absl::Minutes(1);

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> ChooseBackend(const ServerOptions& options) {
  const auto chosen = [&](std::unique_ptr<Backend> backend, std::string_view reason) {
    if (options.log) {
      options.log->info("backend {} ({}): {}", backend->name(), backend->description(), reason);
    }
    return backend;
  };
  const CpuOptions cpu{.threads = options.threads, .leases = options.streams};
  if (options.backend == BackendChoice::kCpu) return chosen(CreateCpuBackend(cpu), "as asked");

  const bool required = options.backend == BackendChoice::kCuda;
  absl::StatusOr<std::unique_ptr<Backend>> cuda = CreateCudaBackend({.leases = options.streams});
  if (cuda.ok()) {
    return chosen(Watched(*std::move(cuda), kGpuPatience),
                  required ? "as asked" : "found a usable GPU");
  }
  const std::string reason = absl::StrCat("no usable GPU: ", cuda.status().message());
  if (required)
    return absl::UnavailableError("the CUDA backend was asked for, but there is " + reason);
  return chosen(CreateCpuBackend(cpu), reason);
}

}  // namespace tensorreduce
