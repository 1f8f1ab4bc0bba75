// JSON one value at a time, so that a hostile document can't build a tree many times its size.

#ifndef TENSORREDUCE_TENSOR_IO_SAFETENSORS_JSON_WALK_H_
#define TENSORREDUCE_TENSOR_IO_SAFETENSORS_JSON_WALK_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace tensorreduce {

inline constexpr int kMaxJsonDepth = 32;

struct JsonValue {
  // A size is an integer from 0 to 2^63 - 1.
  enum Kind { kObject, kArray, kString, kSize, kOther };

  Kind kind;
  // The keys that lead here, with "" for each array.
  absl::Span<const std::string> path;
  std::string_view string;
  int64_t size = 0;
};

// Visits each value in order, a container before its contents, until the first error.
absl::Status WalkJson(std::string_view text,
                      absl::FunctionRef<absl::Status(const JsonValue&)> visit);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SAFETENSORS_JSON_WALK_H_
