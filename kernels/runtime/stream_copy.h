// A copy to memory that this core won't read again soon.

#ifndef TENSORREDUCE_KERNELS_RUNTIME_STREAM_COPY_H_
#define TENSORREDUCE_KERNELS_RUNTIME_STREAM_COPY_H_

#include <cstddef>
#include <cstdint>

#include "absl/strings/cord.h"

namespace tensorreduce {

// As CopyCord, but past the caches: the destination is not read before it is written, and pushes
// nothing out of them. Other threads and devices see the bytes as they would after a memcpy.
// The result is for MayHoldNonFinite, and those of several copies combine with |.
uint64_t StreamCord(const absl::Cord& cord, std::byte* destination);

// False if none of the floats that were copied, each now aligned to its size, is a NaN or an
// infinity. It spares a second pass over all but very large numbers.
bool MayHoldNonFinite(uint64_t copied, int element_bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_STREAM_COPY_H_
