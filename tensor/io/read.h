// Opens a file of tensors in any format. docs/files.md describes them.
//
//   TR_ASSIGN_OR_RETURN(const TensorFile file, OpenTensorFile("model.safetensors"));
//   for (const Member& member : file.members) {
//     TR_ASSIGN_OR_RETURN(const Tensor tensor, member.Load());
//   }

#ifndef TENSORREDUCE_TENSOR_IO_READ_H_
#define TENSORREDUCE_TENSOR_IO_READ_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/io/member.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

// `path` is a file, a pipe, a checkpoint's index or folder, or "-" for standard input. Binary
// formats are read as far as their headers, and text wholly. Messages, notes and the members'
// errors start with the path, and are safe to print. Bad contents are INVALID_ARGUMENT, those
// past a limit RESOURCE_EXHAUSTED, and those that change meanwhile ABORTED.
absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const ReadOptions& options = {});

// The same for bytes at hand. `path` gives the extension, and names them in messages.
absl::StatusOr<TensorFile> DecodeTensorFile(const std::string& path, const absl::Cord& bytes,
                                            const ReadOptions& options = {});

// Whether the extension says that a file holds something other than raw elements.
bool NamesAFormat(std::string_view path);

// The values of ReadOptions::format.
std::vector<std::string_view> ReadableFormats();

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_READ_H_
