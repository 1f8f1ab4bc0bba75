// How much memory some work needs, known before it starts. Sums saturate at 2^63 - 1.

#ifndef TENSORREDUCE_KERNELS_RUNTIME_MEMORY_NEED_H_
#define TENSORREDUCE_KERNELS_RUNTIME_MEMORY_NEED_H_

#include <algorithm>
#include <cstdint>
#include <limits>

namespace tensorreduce {

struct MemoryNeed {
  int64_t host = 0;
  // From Backend::Allocate.
  int64_t backend = 0;

  static int64_t Add(int64_t a, int64_t b) {
    return a + std::min(b, std::numeric_limits<int64_t>::max() - a);
  }
  MemoryNeed operator+(MemoryNeed other) const {
    return {Add(host, other.host), Add(backend, other.backend)};
  }
  MemoryNeed& operator+=(MemoryNeed other) { return *this = *this + other; }
  // Enough for either, one at a time.
  MemoryNeed operator|(MemoryNeed other) const {
    return {std::max(host, other.host), std::max(backend, other.backend)};
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_MEMORY_NEED_H_
