// reducectl OP: the reductions.

#include "absl/strings/str_cat.h"
#include "client/cli/commands/computation.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/operand_files.h"
#include "client/cli/rendering/text.h"
#include "kernels/ops/op.h"
#include "proto/convert.h"
#include "tensor/io/read.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// The server refuses these too, but in terms of the request's fields.
absl::Status CheckPrior(const Command& command) {
  const bool post = command.reduction.post() != v1::FUNCTION_UNSPECIFIED;
  const bool needs_a_state = post || !OpHas(command.reduction.op(), kContinues);
  if (command.accumulator.empty() || !needs_a_state || OpHas(command.reduction.op(), kStateless))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(post ? "--post" : command.operation,
                   " can't continue from an --accumulator; use --save-state and then --state"));
}

absl::StatusOr<v1::Tensor> ReadAccumulator(const std::string& path, Session& session) {
  absl::StatusOr<TensorFile> opened = OpenTensorFile(path);
  // Our own CSV output has no header. A header that is taken for a row here fails by its shape.
  if (absl::IsInvalidArgument(opened.status()))
    opened = OpenTensorFile(path, {.text = {.header = false}});
  TR_ASSIGN_OR_RETURN(const TensorFile file, std::move(opened));
  for (const std::string& note : file.notes) session.Note(note);
  if (file.members.size() != 1) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": holds ",
                                                   Count(std::ssize(file.members), "tensor"),
                                                   ", but an --accumulator is one"));
  }
  TR_ASSIGN_OR_RETURN(const Tensor tensor, file.members.front().Load());
  return ToProto(Trim(tensor));
}

bool Rereads(const v1::Reduction& reduction) {
  return OpHas(reduction.op(), kStateless) || (reduction.bins() > 0 && reduction.range().empty());
}

absl::Status Reduce(const Command& command, Session& session) {
  v1::ReduceRequest request;
  *request.mutable_reduction() = command.reduction;
  if (!command.accumulator.empty()) {
    TR_ASSIGN_OR_RETURN(*request.mutable_accumulator(),
                        ReadAccumulator(command.accumulator, session));
  }
  if (!command.state.empty()) {
    TR_ASSIGN_OR_RETURN(*request.mutable_state(), ReadState(command.state));
  }
  if (command.clear) request.set_clear(true);
  if (command.weight) request.set_weight(*command.weight);
  if (command.placement) *request.mutable_placement() = *command.placement;
  request.set_return_state(!command.save_state.empty());
  request.set_omit_output(command.omit_output);
  TR_ASSIGN_OR_RETURN(const OperandFiles operands, OperandFiles::Open(command, session));

  return ComputeEach(
      command, session,
      [&](const Client& client, const std::string& name, const v1::Tensor& input,
          const CallOptions& options) -> absl::StatusOr<Reply> {
        *request.mutable_input() = input;
        if (command.has_operands()) {
          TR_ASSIGN_OR_RETURN(*request.mutable_operands(), operands.For(name, input));
          Lend(*request.mutable_operands(), session);
        }
        if (Rereads(command.reduction)) session.Lend(*request.mutable_input());
        const absl::StatusOr<v1::ReduceResponse> response = client.Reduce(request, options);
        TR_RETURN_IF_ERROR(session.TakeBack());
        TR_RETURN_IF_ERROR(response.status());
        return Reply{response->state(), response->execution(), response->second_output()};
      });
}

}  // namespace

Subcommand ReduceSubcommand() {
  return {
      .name = "OP",
      .ops = OpNames(),
      .operands = "FILE",
      .summary = "Reduce a tensor over some or all dimensions",
      .details = "A file of several tensors gives a result for each.",
      .options = kInputOptions + kFinishingOptions + kOutputOptions + kStateOptions +
                 kOperandOptions +
                 "--dim --accumulator --state --clear --weight --origin --full-shape --explain "
                 "--verbose --connections",
      .examples = {"sum x.npy", "max x.npy --dim -1 --keepdim --view '[:, :3]'",
                   "std x.npy --dim 0,2 --correction 1 -o std.npy",
                   "absmax model.safetensors --tensor '*.weight' --json",
                   "quantile x.npy --q 0.5,0.999 --dim 0", "topk x.npy --k 5 --dim -1",
                   "histogram x.npy --bins 20", "mean table.csv --dim 0 --skip-nan",
                   "mean x.npy --dim 0 --by labels.npy --where valid.npy",
                   "sum - --dtype float32 --shape -1,4 --dim 0 <x.bin",
                   "sum x.npy --accumulator total.npy -o total.npy",
                   "argmax --stored x --view '[:100]' --server 127.0.0.1:50051",
                   "sum --server-file x.npy --server 127.0.0.1:50051 --explain"},
      .check = CheckPrior,
      .run = Reduce,
  };
}

}  // namespace tensorreduce::cli
