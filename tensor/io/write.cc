#include "tensor/io/write.h"

#include <set>

#include "absl/strings/str_join.h"
#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<const FileFormat*> FindWriter(std::string_view name, size_t count) {
  for (const FileFormat* format : kFileFormats) {
    if (format->encode == nullptr || format->name != name) continue;
    if (count == 1 || format->holds_many) return format;
    return Invalid("a .", name, " file holds one tensor, not ", count,
                   "; write .safetensors, .npz or .json, or pick one with --tensor");
  }
  return Invalid("can't write the format ", Quoted(name), ", only ",
                 absl::StrJoin(WritableFormats(), ", "));
}

}  // namespace

std::vector<std::string_view> WritableFormats() {
  std::vector<std::string_view> names;
  for (const FileFormat* format : kFileFormats) {
    if (format->encode != nullptr) names.push_back(format->name);
  }
  return names;
}

std::string_view OutputFormat(std::string_view path) {
  const std::string extension = Extension(path);
  for (const FileFormat* format : kFileFormats) {
    if (format->encode != nullptr && extension == format->extensions.front()) return format->name;
  }
  return kNpyFormat.name;
}

absl::Status CheckTensorCount(std::string_view format, size_t count) {
  return FindWriter(format, count).status();
}

absl::StatusOr<absl::Cord> EncodeTensors(std::string_view format,
                                         absl::Span<const NamedTensor> tensors) {
  TR_ASSIGN_OR_RETURN(const FileFormat* const writer, FindWriter(format, tensors.size()));
  std::vector<NamedTensor> named(tensors.begin(), tensors.end());
  std::set<std::string_view> names;
  for (NamedTensor& tensor : named) {
    if (!IsUtf8(tensor.name)) tensor.name = EscapeForTerminal(tensor.name);
    if (!names.insert(StoredName(tensor)).second) {
      return Invalid("two tensors are named ", Quoted(StoredName(tensor)));
    }
  }
  return writer->encode(named);
}

}  // namespace tensorreduce
