// Where results go: printed, or written as --output and --save-state ask.

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_OUTPUT_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_OUTPUT_H_

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "tensor/io/member.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

// Whether --output names a file, and not "-" for standard output.
bool WritesAFile(const Command& command);
std::string_view OutputFormatOf(const Command& command);

// Refuses, before the work is done, files that could not be written or hold `count` results.
absl::Status CheckOutput(const Command& command, size_t count);

// For a Spool: beside the output, where there must be room, or else $TMPDIR.
std::string SpoolDirectory(const Command& command);

// Results are shown with their names, unless there is one that no glob picked. So the form of the
// output does not depend on how many tensors a glob matches.
bool ShowsNames(const Command& command, const std::vector<NamedTensor>& results);

// Prints the results if --json, --csv or the lack of --output asks for that.
absl::Status Print(const Command& command, const std::vector<NamedTensor>& results,
                   std::ostream& out);
// Writes them if --output asks for that.
absl::Status WriteOutput(const Command& command, const std::vector<NamedTensor>& results,
                         std::ostream& out);
// Puts `bytes` where --output says. The caller flushes `out`.
absl::Status WriteEncoded(const Command& command, const absl::Cord& bytes, std::ostream& out);
// Comes last, so that a command which fails can be run again without counting its input twice.
absl::Status SaveState(const Command& command, const v1::State& state);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_OUTPUT_H_
