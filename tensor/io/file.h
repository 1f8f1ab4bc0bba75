// Whole files as bytes. Error messages start with the path.

#ifndef TENSORREDUCE_TENSOR_IO_FILE_H_
#define TENSORREDUCE_TENSOR_IO_FILE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tensorreduce {

// Maps a regular file, so that only the pages in use are ever read; nothing may change the file in
// place while the result lives. Reads a pipe to its end. Refuses directories and devices.
absl::StatusOr<absl::Cord> ReadFile(const std::string& path);

// Replaces the file in one step: a reader, or a crash, sees the old bytes or the new and never a
// mixture, and an earlier ReadFile keeps the old. A replaced file keeps its permissions, and a
// symbolic link to one is followed. A pipe or device is written directly.
absl::Status WriteFile(const std::string& path, const absl::Cord& bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_FILE_H_
