#include "client/request.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "tensor/io/file.h"
#include "tensor/io/npy.h"
#include "tensor/slice.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<v1::Tensor> ReadTensor(const std::string& path, std::string_view view_syntax = "") {
  TR_ASSIGN_OR_RETURN(const Tensor file, ReadNpy(path));
  const absl::StatusOr<View> view = Slice(file.view, view_syntax);
  if (!view.ok())
    return absl::InvalidArgumentError(absl::StrCat("--view ", view.status().message()));
  return ToProto(Trim({*view, file.data}));
}

absl::StatusOr<v1::State> ReadState(const std::string& path) {
  TR_ASSIGN_OR_RETURN(const absl::Cord bytes, ReadFile(path));
  v1::State state;
  state.set_data(bytes);
  return state;
}

absl::StatusOr<Request> BuildReduce(const Command& command) {
  v1::ReduceRequest request;
  TR_ASSIGN_OR_RETURN(*request.mutable_input(), ReadTensor(command.files.front(), command.view));
  *request.mutable_reduction() = command.reduction;
  if (!command.accumulator.empty()) {
    TR_ASSIGN_OR_RETURN(*request.mutable_accumulator(), ReadTensor(command.accumulator));
  }
  if (!command.state.empty()) {
    TR_ASSIGN_OR_RETURN(*request.mutable_state(), ReadState(command.state));
  }
  if (command.clear) request.set_clear(true);
  if (command.weight) request.set_weight(*command.weight);
  if (command.placement) *request.mutable_placement() = *command.placement;
  request.set_return_state(!command.save_state.empty());
  request.set_omit_output(command.omit_output);
  return request;
}

absl::StatusOr<Request> BuildScan(const Command& command) {
  const v1::Reduction& reduction = command.reduction;
  v1::ScanRequest request;
  TR_ASSIGN_OR_RETURN(*request.mutable_input(), ReadTensor(command.files.front(), command.view));
  request.set_op(reduction.op());
  if (!reduction.dims().empty()) request.set_dim(reduction.dims(0));
  request.set_reverse(command.reverse);
  request.set_exclusive(command.exclusive);
  request.set_out_dtype(reduction.out_dtype());
  request.set_skip_nan(reduction.skip_nan());
  return request;
}

absl::StatusOr<Request> BuildMerge(const Command& command) {
  v1::MergeRequest request;
  for (const std::string& path : command.files) {
    TR_ASSIGN_OR_RETURN(*request.add_states(), ReadState(path));
  }
  if (command.reduction.op() != v1::OP_UNSPECIFIED)
    *request.mutable_reduction() = command.reduction;
  request.set_return_state(!command.save_state.empty());
  request.set_omit_output(command.omit_output);
  return request;
}

}  // namespace

absl::StatusOr<Request> BuildRequest(const Command& command) {
  switch (command.rpc) {
    case Rpc::kReduce:
      return BuildReduce(command);
    case Rpc::kScan:
      return BuildScan(command);
    case Rpc::kMerge:
      return BuildMerge(command);
  }
  __builtin_unreachable();
}

}  // namespace tensorreduce
