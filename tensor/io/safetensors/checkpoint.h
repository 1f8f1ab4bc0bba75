// Which files make up a checkpoint of several .safetensors files, and which tensors each gives. The
// caller does all the opening and reading. Messages leave out the folder's path.

#ifndef TENSORREDUCE_TENSOR_IO_SAFETENSORS_CHECKPOINT_H_
#define TENSORREDUCE_TENSOR_IO_SAFETENSORS_CHECKPOINT_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace tensorreduce {

struct Checkpoint {
  // Names in the checkpoint's folder, with no slash.
  std::set<std::string> shards;
  // From a tensor's name to its shard's. Empty without an index.
  std::map<std::string, std::string> weight_map;
  // What was left out, for the user.
  std::vector<std::string> notes;
};

absl::StatusOr<Checkpoint> ParseIndex(std::string_view json);

// Follows the folder's index, or without one takes all its .safetensors files. `list` gives the
// names in "." or in an entry of it, and fails for an entry that is no folder.
absl::StatusOr<Checkpoint> FindCheckpoint(
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>(const std::string& name)> list,
    absl::FunctionRef<absl::StatusOr<Checkpoint>(const std::string& name)> read_index);

// Whether a tensor is part of the checkpoint. It is not if the index puts it in another shard.
using Belongs = absl::FunctionRef<bool(const std::string& tensor)>;

// Calls `read` for each shard in turn, which asks `belongs` about each of the shard's tensors.
// Fails if a tensor is missing or comes twice.
absl::Status JoinShards(const Checkpoint& checkpoint,
                        absl::FunctionRef<absl::Status(const std::string& shard, Belongs)> read);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SAFETENSORS_CHECKPOINT_H_
