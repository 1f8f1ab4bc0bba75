// Lends inputs to the embedded server, for the ops that read theirs more than once.

#ifndef TENSORREDUCE_CLIENT_CLI_LENDER_H_
#define TENSORREDUCE_CLIENT_CLI_LENDER_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

// Thread-safe.
class Lender {
 public:
  // Makes the tensor name its bytes in place of holding them.
  void Lend(v1::Tensor& tensor);
  // Ends all loans, once their calls have. ABORTED if a file changed while it was read.
  absl::Status TakeBack();

  // For the server.
  std::optional<int64_t> SizeOf(std::string_view name) const;
  absl::StatusOr<absl::Cord> Read(std::string_view name, int64_t offset, int64_t size);

 private:
  mutable std::mutex mutex_;
  std::map<std::string, absl::Cord, std::less<>> lent_;
  std::optional<FileWatch> watch_;
};

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_LENDER_H_
