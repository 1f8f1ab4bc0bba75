// From a text file's bytes to UTF-8.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_ENCODING_H_
#define TENSORREDUCE_TENSOR_IO_CSV_ENCODING_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensorreduce {

// Whether the bytes start as text does. Defined in sniff.cc.
bool LooksLikeText(std::string_view bytes);

// Reads what a byte-order mark says, or else UTF-8, or else Windows-1252. It converts all or
// nothing, by way of one wchar_t for each character.
absl::StatusOr<std::string> DecodeText(std::string_view bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_ENCODING_H_
