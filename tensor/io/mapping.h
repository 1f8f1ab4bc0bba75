// Files mapped into memory, and keeping little of them resident.
//
//   for (size_t at = 0; at < data.size(); at += kPiece) Send(Transient(data.Subcord(at, kPiece)));

#ifndef TENSORREDUCE_TENSOR_IO_MAPPING_H_
#define TENSORREDUCE_TENSOR_IO_MAPPING_H_

#include <cstddef>
#include <optional>

#include "absl/strings/cord.h"

namespace tensorreduce {

// An open file's first `size` bytes as one flat, read-only Cord, or nullopt if it can't be mapped.
std::optional<absl::Cord> MapFile(int descriptor, size_t size);

// Takes the pages of `bytes` out of resident memory if they come from MapFile, and otherwise does
// nothing. It is always safe: using the bytes again reads them again.
void ReleasePages(const absl::Cord& bytes);

// The same bytes, uncopied, which call ReleasePages once the result and all its copies are gone.
absl::Cord Transient(absl::Cord bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_MAPPING_H_
