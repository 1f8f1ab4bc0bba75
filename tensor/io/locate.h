// Finds the tensors of a .npy or .safetensors file from its header alone.
//
//   TR_ASSIGN_OR_RETURN(const int64_t size, HeaderSize(Fetch(kHeaderProbeBytes), file_size));
//   TR_ASSIGN_OR_RETURN(const auto members, LocateMembers(Fetch(size), file_size));

#ifndef TENSORREDUCE_TENSOR_IO_LOCATE_H_
#define TENSORREDUCE_TENSOR_IO_LOCATE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/view.h"

namespace tensorreduce {

struct WidenedType;

struct MemberRange {
  // Empty for .npy.
  std::string name;
  // A view of the range, or why this member alone can't be read in place.
  absl::StatusOr<View> view;
  // From the start of the file.
  int64_t offset_bytes = 0;
  int64_t size_bytes = 0;
  // Set if the range holds one of the types of widen.h.
  const WidenedType* widened = nullptr;
};

inline constexpr int64_t kHeaderProbeBytes = 16;

// How many of the file's first bytes LocateMembers needs: at most `file_size`, and within the
// format's limit. `start` has at least kHeaderProbeBytes, or is the whole file.
absl::StatusOr<int64_t> HeaderSize(const absl::Cord& start, int64_t file_size);

// Checks the header against the file's size, as reading would. Messages don't name the file.
// `untyped` is as ReadOptions::dtype, for a .npy file that doesn't name its type.
absl::StatusOr<std::vector<MemberRange>> LocateMembers(const absl::Cord& start, int64_t file_size,
                                                       std::optional<DType> untyped = std::nullopt);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_LOCATE_H_
