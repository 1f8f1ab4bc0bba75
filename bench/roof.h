// What the memory can do, measured with the plainest code.

#ifndef TENSORREDUCE_BENCH_ROOF_H_
#define TENSORREDUCE_BENCH_ROOF_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce::bench {

struct Roof {
  // The best of several ways to read a buffer.
  double read_gbs;
  // Counts the bytes read and the bytes written.
  double copy_gbs;
};

// On random bytes in the backend's memory. `mebibytes` should be many times the caches' size.
absl::StatusOr<Roof> MeasureRoof(Backend& backend, Lease& lease, int64_t mebibytes,
                                 double batch_seconds);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_ROOF_H_
