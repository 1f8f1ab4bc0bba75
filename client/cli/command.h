// What one run of reducectl is asked to do.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMAND_H_
#define TENSORREDUCE_CLIENT_CLI_COMMAND_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "client/client_options.h"
#include "tensor/io/read_options.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

struct Subcommand;

// The fields are named after their options. An empty string is an option that was not given.
struct Command {
  bool has_operands() const {
    return !(where.empty() && weights.empty() && minus.empty() && by.empty());
  }

  const Subcommand* subcommand = nullptr;
  // As it was typed: "cumsum", "acc add".
  std::string operation;
  // Of stored tensors or accumulators.
  std::vector<std::string> names;
  // One input, two to compare, or the states to merge.
  std::vector<std::string> files;

  std::string stored;
  std::string server_file;
  std::optional<int64_t> offset;
  std::vector<std::string> tensors;
  std::string view;
  ReadOptions read;
  // The options that set read.text, with their values as they were typed.
  std::map<std::string_view, std::string> text_options;

  // A scan uses op, dims, out_dtype, skip_nan and wrap. A merge without --op has no op.
  v1::Reduction reduction;
  // All that --op lists. The reduction has the first.
  std::vector<v1::Op> ops;
  bool reverse = false;
  bool exclusive = false;
  bool check_finite = false;
  std::vector<double> quantiles;
  std::optional<double> weight;
  std::optional<v1::Placement> placement;

  std::string where;
  std::string weights;
  std::string minus;
  std::string by;
  int64_t groups = 0;

  std::optional<double> rtol;
  std::optional<double> atol;
  bool sort = false;

  std::string accumulator;
  std::string state;
  bool clear = false;

  std::optional<absl::Duration> ttl;
  bool replace = false;
  bool allow_non_finite = false;
  std::string like;
  std::optional<double> clip_norm;
  bool keep_contributions = false;
  std::optional<int64_t> wait_for;
  std::string id;
  std::string generation;

  std::optional<int64_t> calls;
  std::optional<absl::Duration> duration;
  int64_t concurrency = 1;

  std::string output;
  std::string output_format;
  bool json = false;
  bool csv = false;
  std::string save_state;
  bool omit_output = false;
  bool verbose = false;
  bool explain = false;
  bool detailed_exit_codes = false;

  std::string server;
  std::string backend = "auto";
  std::optional<int64_t> connections;
  std::optional<absl::Duration> timeout;
  Credentials credentials;
};

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMAND_H_
