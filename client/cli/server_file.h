// Finds the tensors in a file on the server. The service knows files only as ranges of bytes, so
// the file's header is read through a reduction of those.

#ifndef TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_
#define TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/client.h"
#include "tensor/io/locate.h"

namespace tensorreduce::cli {

struct ServerFile {
  // The one that `members` are true of. Every range that is read must name it.
  std::string version;
  std::vector<MemberRange> members;
};

// Of --server-file: by its header, or as raw bytes by --dtype, --shape and --offset.
absl::StatusOr<ServerFile> LocateOnServer(const Client& client, const Command& command);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_SERVER_FILE_H_
