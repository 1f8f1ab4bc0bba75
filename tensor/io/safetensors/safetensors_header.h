// The header of a .safetensors file: a 64-bit length, and then JSON that gives each tensor's dtype,
// shape and range of bytes.

#ifndef TENSORREDUCE_TENSOR_IO_SAFETENSORS_SAFETENSORS_HEADER_H_
#define TENSORREDUCE_TENSOR_IO_SAFETENSORS_SAFETENSORS_HEADER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/dtype.h"
#include "tensor/io/locate.h"

namespace tensorreduce {

// The format's own limit on its JSON, which an index is held to as well.
inline constexpr int64_t kMaxSafetensorsHeaderBytes = 100'000'000;
inline constexpr int64_t kSafetensorsLengthBytes = 8;
inline constexpr std::string_view kSafetensorsMetadata = "__metadata__";

// As in "BF16".
std::string SafetensorsCode(DType dtype);

// Where the data starts, from a file's first 8 bytes.
absl::StatusOr<int64_t> SafetensorsHeaderSize(const absl::Cord& start);

// In the order of their bytes, which must fill the rest of the file with no gap or overlap. The
// view of a range that is to be widened is that of the result.
absl::StatusOr<std::vector<MemberRange>> ParseSafetensorsHeader(const absl::Cord& start,
                                                                int64_t file_size);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SAFETENSORS_SAFETENSORS_HEADER_H_
