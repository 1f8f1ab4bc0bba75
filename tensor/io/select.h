// Picks a file's members by name or glob, for --tensor.

#ifndef TENSORREDUCE_TENSOR_IO_SELECT_H_
#define TENSORREDUCE_TENSOR_IO_SELECT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensorreduce {

// The positions, in order, of the names that a pattern picks; with no patterns, all. A pattern that
// is a name picks that alone; any other is a glob with *, ? and [...]. One that picks nothing is
// NOT_FOUND, and the message offers the nearest names. With `only_one`, any other count is
// INVALID_ARGUMENT.
absl::StatusOr<std::vector<size_t>> SelectNames(absl::Span<const std::string_view> names,
                                                absl::Span<const std::string> patterns,
                                                bool only_one = false);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SELECT_H_
