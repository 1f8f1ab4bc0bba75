// reducectl SCAN: the running reductions.

#include "absl/strings/str_cat.h"
#include "client/cli/commands/computation.h"
#include "client/cli/commands/subcommand.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::Status CheckOneDim(const Command& command) {
  if (command.reduction.dims_size() <= 1 && !command.reduction.elementwise())
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(command.operation, " runs along one dimension, so --dim takes one integer"));
}

absl::Status Scan(const Command& command, Session& session) {
  const v1::Reduction& reduction = command.reduction;
  v1::ScanRequest request;
  request.set_op(reduction.op());
  if (!reduction.dims().empty()) request.set_dim(reduction.dims(0));
  request.set_reverse(command.reverse);
  request.set_exclusive(command.exclusive);
  request.set_out_dtype(reduction.out_dtype());
  request.set_skip_nan(reduction.skip_nan());
  request.set_wrap(reduction.wrap());

  return ComputeEach(command, session,
                     [&](const Client& client, const std::string&, const v1::Tensor& input,
                         const CallOptions& options) -> absl::StatusOr<Reply> {
                       *request.mutable_input() = input;
                       TR_ASSIGN_OR_RETURN(const v1::ScanResponse response,
                                           client.Scan(request, options));
                       return Reply{.execution = response.execution()};
                     });
}

}  // namespace

Subcommand ScanSubcommand() {
  return {
      .name = "SCAN",
      .ops = ScanNames(),
      .operands = "FILE",
      .summary = "Compute a running reduction along one dimension",
      .details = "--dim takes one integer, and is required unless the input has one dimension.",
      .options = kInputOptions + kOutputOptions +
                 "--dim --out-dtype --skip-nan --wrap --reverse --exclusive --explain --verbose",
      .examples = {"cumsum x.npy --dim 1 -o sums.npy", "cummax x.npy --dim 0 --reverse --json"},
      .check = CheckOneDim,
      .run = Scan,
  };
}

}  // namespace tensorreduce::cli
