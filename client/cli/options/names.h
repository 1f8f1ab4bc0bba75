// The command line's names for the contract's enums. They come from the enums themselves, so a new
// op or function needs no change here: OP_COUNT_NAN is "count_nan".

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_NAMES_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_NAMES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorreduce::cli {

struct NamedValue {
  std::string name;
  // In the enum of reduce.proto.
  int number;
};
using Names = std::vector<NamedValue>;

Names OpNames();
// "cumsum" for OP_SUM, and so on.
Names ScanNames();
Names FunctionNames();
Names DataTypeNames();

// "a, b, c"
std::string JoinNames(const Names& names);
// The number that goes with `name`. An error lists the choices.
absl::StatusOr<int> FindName(const Names& names, std::string_view name);
// The name that goes with `number`, or its digits if it comes from a later release.
std::string NameOf(const Names& names, int number);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_NAMES_H_
