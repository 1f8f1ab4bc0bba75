// A copy to memory that this core won't read again soon.

#ifndef TENSORREDUCE_KERNELS_RUNTIME_STREAM_COPY_H_
#define TENSORREDUCE_KERNELS_RUNTIME_STREAM_COPY_H_

#include <cstddef>

#include "absl/strings/cord.h"

namespace tensorreduce {

// As CopyCord, but past the caches: the destination is not read before it is written, and pushes
// nothing out of them. Other threads and devices see the bytes as they would after a memcpy.
void StreamCord(const absl::Cord& cord, std::byte* destination);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_STREAM_COPY_H_
