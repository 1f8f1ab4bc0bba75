// The CPU backend: Highway kernels on a pool of threads.

#ifndef TENSORREDUCE_KERNELS_CPU_BACKEND_H_
#define TENSORREDUCE_KERNELS_CPU_BACKEND_H_

#include <functional>
#include <memory>

#include "kernels/runtime/backend.h"

namespace tensorreduce {

struct CpuOptions {
  // Threads that share one request; 0 means one for each core that the process may use. Results
  // don't depend on it.
  int threads = 0;
  // Requests that run at once.
  int leases = 4;
  // If set, the thread that holds a lease asks this now and then during long work, and gives the
  // work up as CANCELLED if it is true.
  std::function<bool()> interrupted;
};

std::unique_ptr<Backend> CreateCpuBackend(const CpuOptions& options = {});

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_CPU_BACKEND_H_
