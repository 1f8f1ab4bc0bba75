#include "server/engine/host_memory.h"

#include <unistd.h>

#include <fstream>

#include "kernels/cpu/allowance.h"

namespace tensorreduce {

int64_t HostMemoryBytes() { return cpu::ProcessAllowance().memory_bytes; }

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGE_SIZE);
}

}  // namespace tensorreduce
