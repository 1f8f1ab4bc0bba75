#include "server/rpc/process_tuning.h"

#include <malloc.h>

#include <cstdlib>

#include "server/periodic.h"

namespace tensorreduce {

void TuneProcessForStreams() {
  // gRPC receives into fresh buffers. If glibc hands each back to the system, the page faults cost
  // a quarter of a stream's speed.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  // Each arena keeps its own free memory, and by default there are eight for each core.
  if (std::getenv("MALLOC_ARENA_MAX") == nullptr) mallopt(M_ARENA_MAX, 2);
  // Leave gRPC's experiment `tcp_frame_size_tuning` off. It speeds up streams, but in gRPC 1.78 it
  // hung large calls under TLS, and could miss a reset in mid-frame and keep the connection for
  // good.
}

std::jthread ReturnFreePagesEvery(std::chrono::milliseconds interval) {
  return RunEvery(interval, [] { malloc_trim(0); });
}

}  // namespace tensorreduce
