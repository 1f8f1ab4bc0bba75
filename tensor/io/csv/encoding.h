// From a text file's bytes to UTF-8.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_ENCODING_H_
#define TENSORREDUCE_TENSOR_IO_CSV_ENCODING_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensorreduce {

// Whether the bytes start as text does in an encoding that DecodeText reads.
bool LooksLikeText(std::string_view bytes);

// Reads UTF-8, UTF-16 and UTF-32, and takes what is none of them for Windows-1252. The result has
// no byte-order mark, and lies in `bytes` or `storage`.
absl::StatusOr<std::string_view> DecodeText(std::string_view bytes, std::string& storage);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_ENCODING_H_
