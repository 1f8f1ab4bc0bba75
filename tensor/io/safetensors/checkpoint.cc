#include "tensor/io/safetensors/checkpoint.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "tensor/io/errors.h"
#include "tensor/io/safetensors/json_walk.h"
#include "tensor/io/safetensors/safetensors_header.h"
#include "tensor/io/signatures.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using Names = std::set<std::string>;

std::string List(const Names& names) { return QuotedList({names.begin(), names.end()}); }

bool IsShard(std::string_view name) {
  return !name.starts_with('.') && Extension(name) == ".safetensors";
}

struct Listing {
  Names shards;
  Names indexes;
  Names pickles;
  // The sub-folders that hold shards.
  Names nested;

  // `inner` is what `name` holds, if it is a folder.
  void Add(const std::string& name, const absl::StatusOr<std::vector<std::string>>& inner) {
    const std::string extension = Extension(name);
    if (inner.ok()) {
      if (std::ranges::any_of(*inner, IsShard)) nested.insert(name);
    } else if (IsShard(name)) {
      // A broken link too, so that reading it fails.
      shards.insert(name);
    } else if (extension == ".json" && absl::StrContainsIgnoreCase(name, ".safetensors.index")) {
      indexes.insert(name);
    } else if (extension == ".bin" || std::ranges::count(kPickleExtensions, extension) > 0) {
      pickles.insert(name);
    }
  }
};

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

absl::StatusOr<Checkpoint> ParseIndex(std::string_view json) {
  if (json.size() > kMaxSafetensorsHeaderBytes) {
    return Invalid("has ", json.size(), " bytes; the limit for an index is ",
                   kMaxSafetensorsHeaderBytes);
  }
  Checkpoint checkpoint;
  TR_RETURN_IF_ERROR(WalkJson(json, [&](const JsonValue& value) {
    if (value.path.size() != 2 || value.path[0] != "weight_map") return absl::OkStatus();
    const std::string_view shard = absl::StripPrefix(value.string, "./");
    if (shard.empty() || shard == ".." || absl::StrContains(shard, '/') ||
        absl::StrContains(shard, '\0')) {
      return Invalid("puts tensor ", Quoted(value.path[1]), " in ", Quoted(value.string),
                     "; an index may name only files in its own folder");
    }
    checkpoint.shards.emplace(shard);
    if (checkpoint.weight_map.emplace(value.path[1], shard).second) return absl::OkStatus();
    return Invalid("lists tensor ", Quoted(value.path[1]), " twice");
  }));
  if (checkpoint.shards.empty()) {
    return Invalid("has no weight_map; JSON is read only as the index of a sharded checkpoint");
  }
  return checkpoint;
}

absl::StatusOr<Checkpoint> FindCheckpoint(
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>(const std::string& name)> list,
    absl::FunctionRef<absl::StatusOr<Checkpoint>(const std::string& name)> read_index) {
  TR_ASSIGN_OR_RETURN(const std::vector<std::string> names, list("."));
  Listing listing;
  for (const std::string& name : names) {
    if (!name.starts_with('.')) listing.Add(name, list(name));
  }

  Checkpoint checkpoint = {.shards = listing.shards};
  if (listing.indexes.size() > 1) {
    return Invalid("holds several indexes; name one of ", List(listing.indexes));
  }
  if (!listing.indexes.empty()) {
    const std::string& index = *listing.indexes.begin();
    TR_ASSIGN_OR_RETURN(checkpoint, At(index, read_index(index)));
  } else if (!listing.shards.empty()) {
    TR_RETURN_IF_ERROR(CheckNumbering(listing.shards));
  } else if (!listing.nested.empty()) {
    return Invalid("has .safetensors files only in its sub-folders; name one of ",
                   List(listing.nested));
  } else if (!listing.pickles.empty()) {
    return At(absl::StrCat("holds no .safetensors file: ", *listing.pickles.begin()),
              RefusePickle());
  } else {
    return Invalid("is a directory with no .safetensors file; name a file in it");
  }

  std::erase_if(listing.shards,
                [&](const std::string& name) { return checkpoint.shards.contains(name); });
  if (!listing.shards.empty())
    checkpoint.notes.push_back("left out what the index doesn't list: " + List(listing.shards));
  if (!listing.nested.empty())
    checkpoint.notes.push_back("left out the .safetensors files under " + List(listing.nested));
  return checkpoint;
}

absl::Status JoinShards(const Checkpoint& checkpoint,
                        absl::FunctionRef<absl::Status(const std::string& shard, Belongs)> read) {
  std::map<std::string, std::string_view> found;
  for (const std::string& shard : checkpoint.shards) {
    absl::Status repeated;
    const auto belongs = [&](const std::string& tensor) {
      const auto listed = checkpoint.weight_map.find(tensor);
      if (listed != checkpoint.weight_map.end() && listed->second != shard) return false;
      if (const auto [first, added] = found.emplace(tensor, shard); !added && repeated.ok()) {
        repeated = Invalid(Quoted(first->second), " and ", Quoted(shard), " both hold tensor ",
                           Quoted(tensor), "; name one file");
      }
      return true;
    };
    TR_RETURN_IF_ERROR(At(shard, read(shard, belongs)));
    TR_RETURN_IF_ERROR(repeated);
  }
  for (const auto& [tensor, shard] : checkpoint.weight_map) {
    if (found.contains(tensor)) continue;
    return Invalid("the index puts tensor ", Quoted(tensor), " in ", Quoted(shard),
                   ", which lacks it");
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce
