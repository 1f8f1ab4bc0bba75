// Copies a small box of elements from one arrangement to another.

#ifndef TENSORREDUCE_KERNELS_CPU_COPY_BOX_H_
#define TENSORREDUCE_KERNELS_CPU_COPY_BOX_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/plan/layout.h"

namespace tensorreduce::cpu {

struct BoxCopy {
  // In any order. Strides are in the source, and steps in the destination.
  std::array<Dim, 3> dims;
  int element_bytes;
  const std::byte* from;
  // The source's gaps may be read, and what follows it up to here.
  const std::byte* end;
  std::byte* to;
  // In elements: from this box to the next on either side, which is prefetched. 0 for none.
  int64_t from_ahead = 0;
  int64_t to_ahead = 0;
};

void CopyBox(const BoxCopy& copy);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_COPY_BOX_H_
