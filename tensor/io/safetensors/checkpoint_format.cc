// Reads a checkpoint from local files, by its index or its folder.

#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/io/file.h"
#include "tensor/io/file_format.h"
#include "tensor/io/safetensors/checkpoint.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;

// Never waits on a pipe, as ReadFile would.
absl::StatusOr<FileContents> ReadRegularFile(const fs::path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return ReadFileAndVersion(path);
  if (error) return absl::ErrnoToStatus(error.value(), "can't open");
  return Invalid("isn't a regular file");
}

absl::StatusOr<TensorFile> ReadShard(const fs::path& path, const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(const FileContents contents, ReadRegularFile(path));
  const SourceFile source = {path, contents.bytes};
  if (!LooksLikeSafetensors(source.flat())) {
    TR_RETURN_IF_ERROR(CheckNotForeign(source.flat()));
    if (LooksLikeZip(source.flat()) && Extension(source.path) == ".bin") return RefusePickle();
  }
  absl::StatusOr<TensorFile> shard = kSafetensorsFormat.read(source, options);
  ReleasePages(contents.bytes);
  TR_RETURN_IF_ERROR(CheckStamps(contents.bytes));
  if (shard.ok()) TieToVersion(contents, *shard);
  return shard;
}

absl::StatusOr<TensorFile> ReadShards(const fs::path& folder, const Checkpoint& checkpoint,
                                      const ReadOptions& options) {
  TensorFile file = {.notes = checkpoint.notes};
  const auto read = [&](const std::string& name, Belongs belongs) -> absl::Status {
    TR_ASSIGN_OR_RETURN(TensorFile shard, ReadShard(folder / name, options));
    for (Member& member : shard.members) {
      if (belongs(member.name)) file.members.push_back(std::move(member));
    }
    return absl::OkStatus();
  };
  TR_RETURN_IF_ERROR(JoinShards(checkpoint, read));
  return file;
}

absl::StatusOr<TensorFile> ReadIndex(const SourceFile& source, const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ParseIndex(source.flat()));
  if (source.path.empty())
    return Invalid("is an index, whose shards can be found only by its path");
  // Not the folder of a link's target: in a model hub's cache, that holds nameless blobs.
  return ReadShards(fs::path(source.path).parent_path(), checkpoint, options);
}

absl::StatusOr<std::vector<std::string>> NamesIn(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::end(at); at.increment(error))
    names.push_back(at->path().filename());
  if (error) return absl::ErrnoToStatus(error.value(), "can't list");
  return names;
}

}  // namespace

absl::StatusOr<TensorFile> ReadCheckpointFolder(const std::string& folder,
                                                const ReadOptions& options) {
  const auto list = [&](const std::string& name) { return NamesIn(fs::path(folder) / name); };
  const auto read_index = [&](const std::string& name) -> absl::StatusOr<Checkpoint> {
    TR_ASSIGN_OR_RETURN(FileContents json, ReadRegularFile(fs::path(folder) / name));
    TR_ASSIGN_OR_RETURN(Checkpoint checkpoint, ParseIndex(json.bytes.Flatten()));
    TR_RETURN_IF_ERROR(CheckStamps(json.bytes));
    return checkpoint;
  };
  TR_ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(list, read_index));
  return ReadShards(folder, checkpoint, options);
}

constinit const FileFormat kIndexFormat = {
    .name = "index",
    .extensions = {".json"},
    .recognize =
        [](std::string_view bytes) {
          bytes = absl::StripLeadingAsciiWhitespace(bytes.substr(0, 64));
          return absl::ConsumePrefix(&bytes, "{") &&
                 absl::StripLeadingAsciiWhitespace(bytes).starts_with('"');
        },
    .read = ReadIndex,
};

}  // namespace tensorreduce
