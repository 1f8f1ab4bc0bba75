// Where reducectl's results and messages go.

#ifndef TENSORREDUCE_CLIENT_OUTPUT_H_
#define TENSORREDUCE_CLIENT_OUTPUT_H_

#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/command.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

// Prints or writes `output` and saves `state`, as the command asks; a part that it does not ask for
// may be empty. The state is saved last, so that a command which fails can be run again without
// counting its input twice.
absl::Status Deliver(const Command& command, const v1::Tensor& output, const v1::State& state,
                     std::ostream& out);

// What --verbose says.
std::string Describe(const v1::Execution& execution);

// "reducectl: MESSAGE\n", with control characters escaped: a message may quote a file's name or
// come from a server, and must neither span lines nor drive the terminal.
std::string MessageLine(std::string_view message);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_OUTPUT_H_
