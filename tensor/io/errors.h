// The statuses that readers and writers share.

#ifndef TENSORREDUCE_TENSOR_IO_ERRORS_H_
#define TENSORREDUCE_TENSOR_IO_ERRORS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/escape.h"

namespace tensorreduce {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "place: " before an error's message. `place` may be any text, such as a path.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(EscapeForTerminal(place), ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> At(std::string_view place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

// For ReadOptions::max_unpacked_bytes. `what` is the subject, such as "the inflated tensor".
inline absl::Status CheckUnpackedSize(std::string_view what, uint64_t bytes, int64_t limit) {
  if (limit >= 0 && bytes <= static_cast<uint64_t>(limit)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      what, " needs more than the limit of ", limit,
      " bytes of memory; raise --max-unpacked-bytes, or use a .npy or .safetensors file"));
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_ERRORS_H_
