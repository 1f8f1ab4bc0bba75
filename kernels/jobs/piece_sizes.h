// What the ways of reducing in pieces have in common.

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECE_SIZES_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECE_SIZES_H_

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

inline bool IsReduced(const ReduceJob& job, int dim) {
  return (job.header().footprint.reduced >> dim & 1) != 0;
}

inline int64_t OutputsOfPiece(const ReduceJob& job, const Extents& shape) {
  int64_t outputs = 1;
  for (int d = 0; d < std::ssize(shape); ++d) outputs *= IsReduced(job, d) ? 1 : shape[d];
  return outputs;
}

// The CPU writes straight to the host's copy.
inline MemoryNeed NeedOn(const Backend& backend, const ReduceJob& job, int64_t outputs) {
  const MemoryNeed need = job.NeedFor(outputs);
  return {need.host, backend.device_bytes() > 0 ? need.backend : 0};
}

inline std::string InPieces(const std::string& plan, int64_t count) {
  return absl::StrCat(plan, " in ", count, " pieces");
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECE_SIZES_H_
