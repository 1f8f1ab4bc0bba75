#include "client/option_rules.h"

#include <array>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/names.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

struct Rule {
  std::string_view option;
  std::vector<Rpc> rpcs;
  // Empty means every op.
  std::vector<v1::Op> ops;
  // In a merge, the option is part of the reduction that --op starts.
  bool needs_op = false;
};

// An option that is not listed goes with everything.
std::vector<Rule> Rules() {
  using enum Rpc;
  const std::vector<v1::Op> index_ops = {v1::OP_ARGMIN, v1::OP_ARGMAX};
  return {
      {"--view", {kReduce, kScan}},
      {"--dim", {kReduce, kScan}},
      {"--verbose", {kReduce, kScan}},
      {"--reverse", {kScan}},
      {"--exclusive", {kScan}},
      {"--op", {kMerge}},
      {"--out-dtype", {kReduce, kScan, kMerge}, {}, true},
      {"--skip-nan", {kReduce, kScan, kMerge}, {}, true},
      {"--keepdim", {kReduce, kMerge}, {}, true},
      {"--pre", {kReduce, kMerge}, {}, true},
      {"--post", {kReduce, kMerge}, {}, true},
      {"--correction", {kReduce, kMerge}, {v1::OP_VAR, v1::OP_STD}, true},
      {"--last-index", {kReduce, kMerge}, index_ops, true},
      {"--save-state", {kReduce, kMerge}},
      {"--omit-output", {kReduce, kMerge}},
      {"--accumulator", {kReduce}},
      {"--state", {kReduce}},
      {"--clear", {kReduce}},
      {"--weight", {kReduce}, {v1::OP_SUM, v1::OP_MEAN, v1::OP_VAR, v1::OP_STD}},
      {"--origin", {kReduce}, index_ops},
      {"--full-shape", {kReduce}, index_ops},
  };
}

absl::Status CheckRule(const Rule& rule, const Command& command, std::string_view operation) {
  const v1::Op op = command.reduction.op();
  if (!absl::c_linear_search(rule.rpcs, command.rpc)) {
    return absl::InvalidArgumentError(absl::StrCat(rule.option, " does not apply to ", operation));
  }
  if (rule.needs_op && op == v1::OP_UNSPECIFIED) {
    return absl::InvalidArgumentError(
        absl::StrCat("merge needs --op with ", rule.option, ", as in --op std"));
  }
  if (rule.ops.empty() || absl::c_linear_search(rule.ops, op)) return absl::OkStatus();
  Names ops = OpNames();
  std::erase_if(
      ops, [&](const NamedValue& named) { return !absl::c_linear_search(rule.ops, named.number); });
  return absl::InvalidArgumentError(absl::StrCat(rule.option, " applies only to ", JoinNames(ops)));
}

// The server refuses these too, but in terms of the request's fields.
bool NeedsAState(const v1::Reduction& reduction) {
  constexpr std::array kOps = {v1::OP_MEAN, v1::OP_VAR, v1::OP_STD, v1::OP_ARGMIN, v1::OP_ARGMAX};
  return reduction.post() != v1::FUNCTION_UNSPECIFIED ||
         absl::c_linear_search(kOps, reduction.op());
}

bool SamePath(const std::filesystem::path& a, const std::filesystem::path& b) {
  return a.lexically_normal() == b.lexically_normal();
}

}  // namespace

absl::Status CheckOptions(const Command& command, std::string_view operation,
                          const std::vector<std::string>& given) {
  for (const Rule& rule : Rules()) {
    if (!absl::c_linear_search(given, rule.option)) continue;
    TR_RETURN_IF_ERROR(CheckRule(rule, command, operation));
  }
  if (command.rpc != Rpc::kMerge && command.files.size() != 1) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s takes one FILE, but got %d; the second is \"%s\"", operation,
                        command.files.size(), command.files.at(1)));
  }
  if (command.rpc == Rpc::kScan &&
      (command.reduction.dims_size() > 1 || command.reduction.elementwise())) {
    return absl::InvalidArgumentError(
        absl::StrCat(operation, " runs along one dimension, so --dim takes one integer"));
  }
  if (!command.accumulator.empty() && NeedsAState(command.reduction)) {
    const bool post = command.reduction.post() != v1::FUNCTION_UNSPECIFIED;
    return absl::InvalidArgumentError(
        absl::StrCat(post ? "--post" : operation,
                     " can't continue from an --accumulator; use --save-state and then --state"));
  }
  if (!command.output.empty() && SamePath(command.output, command.save_state)) {
    return absl::InvalidArgumentError("--output and --save-state name the same file");
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce
