// Names the cause when a file is cut short while it is mapped. Reading its lost pages raises
// SIGBUS, and sending them looks like a broken connection.

#ifndef TENSORREDUCE_CLIENT_CLI_TRUNCATION_H_
#define TENSORREDUCE_CLIENT_CLI_TRUNCATION_H_

#include <sys/stat.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace tensorreduce::cli {

// From now on, a read of a lost page ends the process with a message and EXIT_FAILURE.
void ExitOnLostPages();

class TruncationWatch {
 public:
  explicit TruncationWatch(const std::vector<std::string>& paths);

  // ABORTED if one of the files has become shorter since.
  absl::Status Check() const;

 private:
  std::vector<std::pair<std::string, struct stat>> files_;
};

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_TRUNCATION_H_
