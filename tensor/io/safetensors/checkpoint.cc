#include "tensor/io/safetensors/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/io/file.h"
#include "tensor/io/file_format.h"
#include "tensor/io/foreign_format.h"
#include "tensor/io/safetensors/json_walk.h"
#include "tensor/io/safetensors/safetensors_header.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;
// From a tensor's name to its shard's.
using WeightMap = std::map<std::string, std::string>;

std::string List(const Names& names) { return QuotedList({names.begin(), names.end()}); }

absl::StatusOr<WeightMap> ParseIndex(std::string_view json) {
  if (json.size() > kMaxSafetensorsHeaderBytes) {
    return Invalid("has ", json.size(), " bytes; the limit for an index is ",
                   kMaxSafetensorsHeaderBytes);
  }
  WeightMap map;
  TR_RETURN_IF_ERROR(WalkJson(json, [&](const JsonValue& value) {
    if (value.path.size() != 2 || value.path[0] != "weight_map") return absl::OkStatus();
    const std::string_view shard = absl::StripPrefix(value.string, "./");
    if (shard.empty() || shard == ".." || absl::StrContains(shard, '/') ||
        absl::StrContains(shard, '\0')) {
      return Invalid("puts tensor ", Quoted(value.path[1]), " in ", Quoted(value.string),
                     "; an index may name only files in its own folder");
    }
    if (map.emplace(value.path[1], shard).second) return absl::OkStatus();
    return Invalid("lists tensor ", Quoted(value.path[1]), " twice");
  }));
  if (map.empty()) {
    return Invalid("has no weight_map; JSON is read only as the index of a sharded checkpoint");
  }
  return map;
}

Names ShardsOf(const WeightMap& map) {
  Names shards;
  for (const auto& [tensor, shard] : map) shards.insert(shard);
  return shards;
}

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
  if (!kSafetensorsFormat.recognize(source.flat())) {
    if (kForeignFormat.recognize(source.flat())) return kForeignFormat.read(source, {});
    if (kNpzFormat.recognize(source.flat()) && Extension(source.path) == ".bin")
      return RefusePickle();
  }
  absl::StatusOr<TensorFile> shard = kSafetensorsFormat.read(source, options);
  ReleasePages(contents.bytes);
  TR_RETURN_IF_ERROR(CheckStamps(contents.bytes));
  if (shard.ok()) TieToVersion(contents, *shard);
  return shard;
}

// A tensor that two shards hold is taken from the one that `map` names.
absl::StatusOr<TensorFile> JoinShards(const fs::path& folder, const Names& shards,
                                      const WeightMap& map, const ReadOptions& options) {
  TensorFile file;
  WeightMap found;
  for (const std::string& name : shards) {
    TR_ASSIGN_OR_RETURN(TensorFile shard, At(name, ReadShard(folder / name, options)));
    for (Member& member : shard.members) {
      const auto listed = map.find(member.name);
      if (listed != map.end() && listed->second != name) continue;
      if (const auto [first, added] = found.emplace(member.name, name); !added) {
        return Invalid(Quoted(first->second), " and ", Quoted(name), " both hold tensor ",
                       Quoted(member.name), "; name one file");
      }
      file.members.push_back(std::move(member));
    }
  }
  for (const auto& [tensor, shard] : map) {
    if (found.contains(tensor)) continue;
    return Invalid("the index puts tensor ", Quoted(tensor), " in ", Quoted(shard),
                   ", which lacks it");
  }
  return file;
}

absl::StatusOr<TensorFile> ReadIndex(const SourceFile& source, const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(const WeightMap map, ParseIndex(source.flat()));
  if (source.path.empty())
    return Invalid("is an index, whose shards can be found only by its path");
  // Not the folder of a link's target: in a model hub's cache, that holds nameless blobs.
  return JoinShards(fs::path(source.path).parent_path(), ShardsOf(map), map, options);
}

struct Listing {
  Names shards;
  Names indexes;
  Names pickles;
  Names folders;
};

absl::StatusOr<Listing> ListFolder(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::end(at); at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.starts_with('.')) continue;
    // A broken link is listed, so that reading it fails.
    if (std::error_code broken; at->is_directory(broken)) {
      listing.folders.insert(name);
    } else if (HasExtensionOf(kSafetensorsFormat, name)) {
      listing.shards.insert(name);
    } else if (Extension(name) == ".json" &&
               absl::StrContainsIgnoreCase(name, ".safetensors.index")) {
      listing.indexes.insert(name);
    } else if (HasExtensionOf(kForeignFormat, name) || Extension(name) == ".bin") {
      listing.pickles.insert(name);
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "can't list");
  return listing;
}

// A name such as model-00002-of-00003.safetensors, with any count of digits in either number.
struct ShardName {
  // What comes before and after its own number, which all its siblings share.
  std::pair<std::string, std::string> family;
  int width = 0;
  uint64_t number = 0;
  uint64_t count = 0;
};

std::optional<ShardName> ParseShardName(const std::string& name) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kOfSize = 4;
  const auto value = [&](size_t begin, size_t end) {
    uint64_t number = 0;
    const bool fits = absl::SimpleAtoi(name.substr(begin, end - begin), &number);
    return fits ? number : std::numeric_limits<uint64_t>::max();
  };
  for (size_t of = name.size(); of-- > 1;) {
    const std::string word = absl::AsciiStrToLower(name.substr(of, kOfSize));
    if (word != "-of-" && word != "_of_") continue;
    const size_t begin = name.find_last_not_of(kDigits, of - 1) + 1;
    const size_t end = std::min(name.find_first_not_of(kDigits, of + kOfSize), name.size());
    if (begin == of || end == of + kOfSize) continue;
    return ShardName{{name.substr(0, begin), name.substr(of)},
                     static_cast<int>(of - begin),
                     value(begin, of),
                     value(of + kOfSize, end)};
  }
  return std::nullopt;
}

// Without an index, only the numbers in their names show a missing shard.
absl::Status CheckNumbering(const Names& shards) {
  std::map<std::pair<std::string, std::string>, std::map<uint64_t, ShardName>> families;
  for (const std::string& name : shards) {
    if (const std::optional<ShardName> shard = ParseShardName(name))
      families[shard->family].emplace(shard->number, *shard);
  }
  for (const auto& [family, present] : families) {
    const ShardName& first = present.begin()->second;
    uint64_t absent = 1;
    while (present.contains(absent)) ++absent;
    // Some count from 0, and then end at `count` or one short of it.
    if (absent > first.count || (first.number == 0 && absent == first.count)) continue;
    return Invalid(
        "the shard ",
        Quoted(absl::StrFormat("%s%0*d%s", family.first, first.width, absent, family.second)),
        " is missing");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TensorFile> ReadCheckpointFolder(const std::string& folder,
                                                const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(const Listing listing, ListFolder(folder));
  Names nested;
  for (const std::string& name : listing.folders) {
    const absl::StatusOr<Listing> inner = ListFolder(fs::path(folder) / name);
    if (inner.ok() && !inner->shards.empty()) nested.insert(name);
  }

  Names shards = listing.shards;
  WeightMap map;
  if (listing.indexes.size() > 1) {
    return Invalid("holds several indexes; name one of ", List(listing.indexes));
  }
  if (!listing.indexes.empty()) {
    const std::string& index = *listing.indexes.begin();
    TR_ASSIGN_OR_RETURN(FileContents json, At(index, ReadRegularFile(fs::path(folder) / index)));
    TR_ASSIGN_OR_RETURN(map, At(index, ParseIndex(json.bytes.Flatten())));
    TR_RETURN_IF_ERROR(CheckStamps(json.bytes));
    shards = ShardsOf(map);
  } else if (!shards.empty()) {
    TR_RETURN_IF_ERROR(CheckNumbering(shards));
  } else if (!nested.empty()) {
    return Invalid("has .safetensors files only in its sub-folders; name one of ", List(nested));
  } else if (!listing.pickles.empty()) {
    return At(absl::StrCat("holds no .safetensors file: ", *listing.pickles.begin()),
              RefusePickle());
  } else {
    return Invalid("is a directory with no .safetensors file; name a file in it");
  }

  TR_ASSIGN_OR_RETURN(TensorFile file, JoinShards(folder, shards, map, options));
  Names unlisted = listing.shards;
  std::erase_if(unlisted, [&](const std::string& name) { return shards.contains(name); });
  if (!unlisted.empty())
    file.notes.push_back("left out what the index doesn't list: " + List(unlisted));
  if (!nested.empty())
    file.notes.push_back("left out the .safetensors files under " + List(nested));
  return file;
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
