#include "server/engine/data/file_info.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "server/engine/data/files.h"
#include "tensor/io/bytes/file_stamp.h"
#include "tensor/io/errors.h"
#include "tensor/io/locate.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/io/safetensors/checkpoint.h"
#include "tensor/io/signatures.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;

// The memory that parsing may take for each byte of a header or an index. The worst that was
// measured is 17, for an index of 3-letter tensors that each have a shard of their own.
constexpr int64_t kMemoryPerHeaderByte = 20;
// For a tensor in the reply and a name in a listing, each beside the copies of its text.
constexpr int64_t kMemoryPerTensor = 1024;
constexpr int64_t kMemoryPerName = 256;

absl::Status CheckCount(int64_t count, int64_t most, std::string_view what) {
  if (count <= most) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("has more than ", most, " ", what, ", the most that the server describes"));
}

bool ShowsAFormat(std::string_view path, std::string_view probe) {
  const std::string extension = Extension(path);
  return extension == ".npy" || extension == ".safetensors" || probe.starts_with(kNpyMagic) ||
         SurelySafetensors(probe) || LooksLikeZip(probe) || !CheckNotForeign(probe).ok();
}

// A file or a folder, as it was when it was opened.
struct Entry {
  std::string path;
  OpenFile file;
  FileStamp stamp;

  // At most the first `bytes`.
  absl::StatusOr<std::string> ReadStart(int64_t bytes) const {
    if (S_ISDIR(stamp.mode)) return Invalid("is a directory");
    std::string start(std::min(bytes, stamp.size), '\0');
    TR_RETURN_IF_ERROR(ReadAt(file.get(), 0, absl::MakeSpan(start)));
    TR_RETURN_IF_ERROR(CheckStamp(file.get(), stamp));
    return start;
  }
};

// One attempt at a call, which stops once it needs more than the memory that is `reserved`.
class Describer {
 public:
  Describer(const DataRoot& root, const Call& call, const FileInfoLimits& most, int64_t reserved)
      : root_(root), call_(call), most_(most), reserved_(reserved) {}

  // So far. If it is more than was reserved, the outcome of Describe is void.
  int64_t memory() const { return memory_; }

  absl::StatusOr<v1::FileInfo> Describe(const v1::GetFileInfoRequest& request,
                                        std::optional<DType> untyped) {
    TR_ASSIGN_OR_RETURN(const Entry entry, Open(request.path()));
    if (S_ISDIR(entry.stamp.mode)) {
      if (!request.return_tensors())
        return Invalid("is a directory, which has only tensors to describe");
      TR_RETURN_IF_ERROR(AddFolder(entry.path));
      return std::move(info_);
    }
    info_.set_size_bytes(entry.stamp.size);
    info_.set_version(VersionOf(entry.stamp));
    if (request.return_tensors()) TR_RETURN_IF_ERROR(AddFile(entry, untyped));
    return std::move(info_);
  }

 private:
  absl::Status Charge(int64_t bytes) {
    memory_ += bytes;
    return memory_ <= reserved_ ? call_.Check() : absl::ResourceExhaustedError("needs more memory");
  }

  absl::StatusOr<Entry> Open(const std::string& path) const {
    TR_RETURN_IF_ERROR(call_.Check());
    if (!IsUtf8(path)) return Invalid("has a name that isn't UTF-8, which no request can give");
    TR_ASSIGN_OR_RETURN(OpenFile file, root_.OpenFileOrFolder(path));
    TR_ASSIGN_OR_RETURN(const FileStamp stamp, StampOf(file.get()));
    // So that any later write gives another version.
    if (S_ISREG(stamp.mode)) AwaitNextTick(stamp);
    return Entry{path, std::move(file), stamp};
  }

  absl::StatusOr<std::string> ReadHeader(const Entry& entry, int64_t bytes) {
    header_bytes_ = MemoryNeed::Add(header_bytes_, bytes);
    TR_RETURN_IF_ERROR(CheckCount(header_bytes_, most_.header_bytes, "bytes of headers"));
    TR_RETURN_IF_ERROR(Charge(kMemoryPerHeaderByte * bytes));
    return entry.ReadStart(bytes);
  }

  absl::StatusOr<Checkpoint> ReadIndex(const Entry& entry) {
    TR_ASSIGN_OR_RETURN(const std::string json, ReadHeader(entry, entry.stamp.size));
    return ParseIndex(json);
  }

  // Sub-folders share the limit on names. FindCheckpoint does without those that fail.
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) {
    TR_RETURN_IF_ERROR(Charge(0));
    TR_ASSIGN_OR_RETURN(OpenFile file, root_.OpenFileOrFolder(path));
    DIR* const folder = fdopendir(file.get());
    if (folder == nullptr) return absl::ErrnoToStatus(errno, "can't be listed");
    file.Release();
    const absl::Cleanup closer = [folder] { closedir(folder); };
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* const found = readdir(folder);
      if (found == nullptr && errno != 0) return absl::ErrnoToStatus(errno, "can't be listed");
      if (found == nullptr) return names;
      const std::string_view name = found->d_name;
      if (name == "." || name == "..") continue;
      TR_RETURN_IF_ERROR(CheckCount(++names_, most_.names, "names"));
      TR_RETURN_IF_ERROR(Charge(kMemoryPerName + 3 * std::ssize(name)));
      names.emplace_back(name);
    }
  }

  absl::Status AddFolder(const fs::path& folder) {
    const auto list = [&](const std::string& name) { return List(folder / name); };
    const auto read_index = [&](const std::string& name) -> absl::StatusOr<Checkpoint> {
      TR_ASSIGN_OR_RETURN(const Entry index, Open(folder / name));
      return ReadIndex(index);
    };
    TR_ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(list, read_index));
    return AddShards(folder, checkpoint);
  }

  absl::Status AddFile(const Entry& entry, std::optional<DType> untyped) {
    TR_ASSIGN_OR_RETURN(const std::string probe, entry.ReadStart(kHeaderProbeBytes));
    if (ShowsAFormat(entry.path, probe))
      return AddTensors(entry, probe, untyped, [](const std::string&) { return true; });
    if (Extension(entry.path) != ".json") {
      return WithReason(Invalid("isn't .npy, .safetensors or a checkpoint's index"),
                        v1::ERROR_REASON_UNKNOWN_FORMAT);
    }
    TR_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadIndex(entry));
    return AddShards(fs::path(entry.path).parent_path(), checkpoint);
  }

  absl::Status AddShards(const fs::path& folder, const Checkpoint& checkpoint) {
    TR_RETURN_IF_ERROR(CheckCount(std::ssize(checkpoint.shards), most_.shards, "shards"));
    TR_RETURN_IF_ERROR(CheckCount(std::ssize(checkpoint.weight_map), most_.tensors, "tensors"));
    return JoinShards(checkpoint, [&](const std::string& name, Belongs belongs) -> absl::Status {
      TR_ASSIGN_OR_RETURN(const Entry shard, Open(folder / name));
      TR_ASSIGN_OR_RETURN(const std::string probe, shard.ReadStart(kHeaderProbeBytes));
      if (probe.starts_with(kNpyMagic)) return Invalid("is .npy, but a shard is .safetensors");
      return AddTensors(shard, probe, std::nullopt, belongs);
    });
  }

  absl::Status AddTensors(const Entry& entry, std::string_view probe, std::optional<DType> untyped,
                          Belongs belongs) {
    TR_ASSIGN_OR_RETURN(const int64_t size, HeaderSize(absl::Cord(probe), entry.stamp.size));
    TR_ASSIGN_OR_RETURN(std::string header, ReadHeader(entry, size));
    TR_ASSIGN_OR_RETURN(const std::vector<MemberRange> ranges,
                        LocateMembers(absl::Cord(std::move(header)), entry.stamp.size, untyped));
    tensors_ += std::ssize(ranges);
    TR_RETURN_IF_ERROR(CheckCount(tensors_, most_.tensors, "tensors"));
    TR_RETURN_IF_ERROR(
        Charge(std::ssize(ranges) * (kMemoryPerTensor + 2 * std::ssize(entry.path))));
    const std::string version = VersionOf(entry.stamp);
    for (const MemberRange& range : ranges) {
      if (!belongs(range.name)) continue;
      v1::FileInfo::Member& member = *info_.add_tensors();
      member.set_key(range.name);
      if (!range.view.ok()) {
        *member.mutable_error() = ToProto(range.view.status());
        continue;
      }
      *member.mutable_tensor() = ViewToProto(*range.view, range.size_bytes);
      v1::FileRange& file = *member.mutable_tensor()->mutable_file();
      file.set_path(entry.path);
      file.set_offset_bytes(range.offset_bytes);
      file.set_size_bytes(range.size_bytes);
      file.set_version(version);
    }
    return absl::OkStatus();
  }

  const DataRoot& root_;
  const Call& call_;
  const FileInfoLimits most_;
  const int64_t reserved_;
  int64_t memory_ = 0;
  int64_t header_bytes_ = 0;
  int64_t tensors_ = 0;
  int64_t names_ = 0;
  v1::FileInfo info_;
};

absl::Status Explained(std::string_view path, const absl::Status& error) {
  const absl::Status named = Reworded(error, absl::StrCat(Quoted(path), ": ", error.message()));
  if (absl::IsResourceExhausted(error)) return OverLimit(named, "");
  return absl::IsAborted(error) ? WithReason(named, v1::ERROR_REASON_FILE_CHANGED) : named;
}

}  // namespace

absl::StatusOr<v1::FileInfo> DescribeFile(const DataRoot& root, const Limits& limits,
                                          const v1::GetFileInfoRequest& request, Call& call,
                                          const FileInfoLimits& most) {
  std::optional<DType> untyped;
  if (request.untyped_dtype() != v1::DATA_TYPE_UNSPECIFIED) {
    TR_ASSIGN_OR_RETURN(untyped, FromProto(request.untyped_dtype(), "untyped_dtype"));
  }
  // Only the files can tell how much memory the call needs, and no call may wait while it holds
  // any. So an attempt that runs short is dropped, and the next reserves four times as much.
  for (int64_t reserved = std::min(kSmallCallBytes, limits.max_memory_bytes);; call.Release()) {
    TR_RETURN_IF_ERROR(call.Reserve({.host = reserved}));
    Describer describer(root, call, most, reserved);
    absl::StatusOr<v1::FileInfo> info = describer.Describe(request, untyped);
    if (const int64_t need = describer.memory(); need > reserved) {
      reserved = std::max(need, std::min(4 * need, limits.max_memory_bytes));
      continue;
    }
    if (!info.ok()) return Explained(request.path(), info.status());
    TR_RETURN_IF_ERROR(CheckReplyBytes(limits, info->ByteSizeLong()));
    return info;
  }
}

}  // namespace tensorreduce
