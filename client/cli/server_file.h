// Finds the tensors in a file on the server. The service knows files only as ranges of bytes, so
// the file's size and header are read through reductions of those.

#ifndef TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_
#define TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/client.h"
#include "tensor/io/locate.h"

namespace tensorreduce::cli {

// Of --server-file: by its header, or as raw bytes by --dtype, --shape and --offset.
absl::StatusOr<std::vector<MemberRange>> LocateOnServer(const Client& client,
                                                        const Command& command);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_
