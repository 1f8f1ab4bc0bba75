// A --state-dir, locked for one server. Each accumulator has a folder in it, so damage stays with
// one, and deleting one needs no room and gives all of its space back. One thread at a time.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STATE_FOLDER_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STATE_FOLDER_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/accumulators/store.h"
#include "server/engine/data/data_root.h"

namespace tensorreduce::accumulators {

class StateFolder {
 public:
  // Makes what is missing, and migrates an earlier schema. Refuses a folder that another server
  // holds or that has a newer schema, and leaves it as it is.
  static absl::StatusOr<StateFolder> Open(const std::string& path);

  // As "accumulators/{id}", with those whose folder has gone missing.
  absl::StatusOr<std::vector<std::string>> Names() const;
  // For its Store.
  std::filesystem::path PathOf(std::string_view name) const;

  // Refuses to replace a folder that is there.
  absl::Status Create(const Definition& definition, std::string_view token) const;
  absl::Status Delete(std::string_view name) const;

 private:
  StateFolder(std::filesystem::path path, std::vector<OpenFile> locks)
      : path_(std::move(path)), locks_(std::move(locks)) {}

  absl::Status Prepare() const;
  absl::Status Migrate(const std::vector<std::string>& names) const;
  absl::Status WriteVersion() const;

  std::filesystem::path path_;
  std::vector<OpenFile> locks_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STATE_FOLDER_H_
