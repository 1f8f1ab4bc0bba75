// What one run of reducectl is asked to do.

#ifndef TENSORREDUCE_CLIENT_COMMAND_H_
#define TENSORREDUCE_CLIENT_COMMAND_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

enum class Rpc : uint8_t { kReduce, kScan, kMerge };

// The fields are named after their options. An empty string is an option that was not given.
struct Command {
  Rpc rpc = Rpc::kReduce;
  // One input, or the states to merge.
  std::vector<std::string> files;
  std::string view;

  // A scan uses op, dims, out_dtype and skip_nan. A merge without --op has no op.
  v1::Reduction reduction;
  bool reverse = false;
  bool exclusive = false;
  std::optional<double> weight;
  std::optional<v1::Placement> placement;

  std::string accumulator;
  std::string state;
  bool clear = false;

  std::string output;
  bool json = false;
  std::string save_state;
  bool omit_output = false;
  bool verbose = false;

  std::string server;
  std::string backend = "auto";
  std::optional<double> timeout_seconds;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_COMMAND_H_
