// Buffers that the program around an embedded server lends it. A request names one as it would a
// stored tensor. Unlike a stream, the server can read it twice, and need not hold it.

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_LOANS_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_LOANS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tensorreduce {

struct Loans {
  // None if nothing is lent under the name. Null if nothing ever is.
  std::function<std::optional<int64_t>(std::string_view name)> size_of;
  std::function<absl::StatusOr<absl::Cord>(std::string_view name, int64_t offset, int64_t size)>
      read;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_LOANS_H_
