// Finds the tensors in a file or a checkpoint on the server.

#ifndef TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_
#define TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/client.h"
#include "tensor/view.h"

namespace tensorreduce::cli {

struct ServerTensor {
  std::string name;
  // A view of the range, or why this tensor alone can't be used.
  absl::StatusOr<View> view;
  // With the version that `view` is true of.
  v1::FileRange range;
};

// Of --server-file: by its headers, or as raw bytes by --dtype, --shape and --offset.
absl::StatusOr<std::vector<ServerTensor>> LocateOnServer(const Client& client,
                                                         const Command& command);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_
