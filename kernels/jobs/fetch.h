// Runs work on a lease and brings its output to the host.

#ifndef TENSORREDUCE_KERNELS_JOBS_FETCH_H_
#define TENSORREDUCE_KERNELS_JOBS_FETCH_H_

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/host_bytes.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

struct Fetched {
  HostBytes bytes;
  double download_seconds = 0;
};

// `enqueue` starts work that writes `size` bytes where it is told.
inline absl::StatusOr<Fetched> Fetch(Lease& lease, int64_t size,
                                     absl::FunctionRef<absl::Status(std::byte*)> enqueue) {
  Fetched fetched{HostBytes(size)};
  TR_ASSIGN_OR_RETURN(std::byte* const output, lease.OutputFor(fetched.bytes.span()));
  TR_RETURN_IF_ERROR(enqueue(output));
  TR_RETURN_IF_ERROR(lease.Wait());
  const auto start = std::chrono::steady_clock::now();
  TR_RETURN_IF_ERROR(lease.Download(output, fetched.bytes.span()));
  fetched.download_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return fetched;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_FETCH_H_
