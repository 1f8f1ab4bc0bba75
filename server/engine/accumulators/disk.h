// What a --state-dir needs of the file system, apart from SQLite.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_DISK_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_DISK_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensorreduce::accumulators {

// The error in errno. A full disk is RESOURCE_EXHAUSTED.
absl::Status Failed(std::string_view verb, const std::filesystem::path& path);
// Of the disk on which the folder is, or would be made. Zeros if that can't be told.
std::filesystem::space_info SpaceAt(std::filesystem::path folder);

// These outlast a power cut once they return OK.
absl::Status SyncFolder(const std::filesystem::path& path);
// With any missing parents, for its owner alone.
absl::Status MakeFolder(const std::filesystem::path& path);
// Within one folder.
absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to);

// A file that holds one checksummed number. Once it exists, it is rewritten in place, within one
// sector, so a full disk or a power cut can't damage it.
absl::Status WriteCount(const std::filesystem::path& path, int64_t count);
// DATA_LOSS if the file is missing or damaged.
absl::StatusOr<int64_t> ReadCount(const std::filesystem::path& path);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_DISK_H_
