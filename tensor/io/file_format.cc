#include "tensor/io/file_format.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

bool HasExtensionOf(const FileFormat& format, std::string_view path) {
  const std::string extension = Extension(path);
  return !extension.empty() && std::ranges::count(format.extensions, extension) > 0;
}

absl::StatusOr<Extents> FitShape(Extents shape, int64_t count) {
  const std::string given = absl::StrCat("--shape ", ShapeToString(shape));
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  if (shape.size() > kMaxRank || std::ranges::any_of(shape, [](int64_t n) { return n < 0; })) {
    return Invalid(given, " must have at most ", kMaxRank, " sizes, each 0 or more but for one -1");
  }
  if (const int64_t rest = ElementCount(shape).value_or(0); open != shape.end() && rest > 0) {
    *open = count / rest;
  }
  if (ElementCount(shape) != count) return Invalid(given, " doesn't fit its ", count, " elements");
  return shape;
}

void TieToVersion(const FileContents& contents, TensorFile& file) {
  for (Member& member : file.members) {
    member.version = contents.version;
    member.read = [bytes = contents.bytes, read = std::move(member.read)] {
      absl::StatusOr<absl::Cord> data = read();
      // A change comes first, as it may be the cause of what looks like damage.
      const absl::Status unchanged = CheckStamps(bytes);
      return unchanged.ok() ? data : unchanged;
    };
  }
}

void AddPlace(std::string_view place, TensorFile& file) {
  for (std::string& note : file.notes) note = absl::StrCat(EscapeForTerminal(place), ": ", note);
  for (Member& member : file.members) {
    std::string where(place);
    if (!member.name.empty()) absl::StrAppend(&where, ": tensor ", Quoted(member.name));
    member.view = At(where, std::move(member.view));
    member.read = [where, read = std::move(member.read)] { return At(where, read()); };
  }
}

constinit const FileFormat kForeignFormat = {
    .extensions = kPickleExtensions,
    .recognize = [](std::string_view bytes) { return !CheckNotForeign(bytes).ok(); },
    .read = [](const SourceFile& source, const ReadOptions&) -> absl::StatusOr<TensorFile> {
      TR_RETURN_IF_ERROR(CheckNotForeign(source.flat()));
      return RefusePickle();
    },
};

}  // namespace tensorreduce
