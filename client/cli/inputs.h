// The tensors that a command names, wherever they lie: in a local file, stored on the server, or in
// a file there.
//
//   TR_ASSIGN_OR_RETURN(const Input input, OpenOneInput(command, session));
//   TR_ASSIGN_OR_RETURN(*request.mutable_input(), input.Load());

#ifndef TENSORREDUCE_CLIENT_CLI_INPUTS_H_
#define TENSORREDUCE_CLIENT_CLI_INPUTS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/session.h"
#include "tensor/view.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

struct Input {
  // The view as strides over the stretch of its buffer that it spans, with no copy; or its error.
  absl::StatusOr<v1::Tensor> Load() const { return view.ok() ? describe(*view) : view.status(); }

  // Empty in a format without names.
  std::string name;
  // After --view, or why this tensor alone can't be used.
  absl::StatusOr<View> view;
  // Puts any view of the tensor's buffer in a request.
  std::function<absl::StatusOr<v1::Tensor>(const View&)> describe;
  // Equal in two runs exactly when the tensor comes from the same unchanged file, shard or stored
  // tensor. It leaves out the host, the server, `name` and --view. Empty for standard input and
  // pipes.
  std::string version = "";
  // The name of the file's own type, if `view` has a wider one.
  std::string_view widened_from = "";
};

// Those that --tensor picks, in order of name. There is at least one. No elements are read yet.
absl::StatusOr<std::vector<Input>> OpenInputs(const Command& command, Session& session,
                                              bool only_one = false);
absl::StatusOr<Input> OpenOneInput(const Command& command, Session& session);

// What messages call the file or the stored tensor.
std::string SourceName(const Command& command);

// The bytes from a view's lowest element to its highest.
int64_t SpanBytes(const View& view);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_INPUTS_H_
