// The files of --where, --weights, --minus and --by. One tensor serves every input, and several
// serve the inputs of their names.

#ifndef TENSORREDUCE_CLIENT_CLI_OPERAND_FILES_H_
#define TENSORREDUCE_CLIENT_CLI_OPERAND_FILES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/session.h"
#include "tensor/io/member.h"

namespace tensorreduce::cli {

class OperandFiles {
 public:
  static absl::StatusOr<OperandFiles> Open(const Command& command, Session& session);

  absl::StatusOr<v1::Operands> For(const std::string& input_name, const v1::Tensor& input) const;
  // Equal in two runs exactly when the files are the same and unchanged. One is empty for a pipe.
  std::vector<std::string> versions() const;

 private:
  struct File {
    std::string_view option;
    std::string path;
    v1::Tensor* (v1::Operands::*field)();
    // What the numbers of a text must be.
    DType of_text;
    TensorFile contents = {};
  };

  std::vector<File> files_;
  int64_t groups_ = 0;
};

// Lets an embedded server read them a piece at a time.
void Lend(v1::Operands& operands, Session& session);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPERAND_FILES_H_
