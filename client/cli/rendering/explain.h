// What --explain and --verbose say about a call.

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_EXPLAIN_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_EXPLAIN_H_

#include "absl/time/time.h"
#include "client/cli/command.h"
#include "client/cli/inputs.h"
#include "client/cli/session.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

// Says nothing unless asked. `input` must have a view, and `elapsed` is the whole call's.
void Explain(const Command& command, const Input& input, const v1::Execution& execution,
             absl::Duration elapsed, Session& session);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_EXPLAIN_H_
