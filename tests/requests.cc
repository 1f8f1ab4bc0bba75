#include "tests/requests.h"

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "proto/convert.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::tests {
namespace {

// Unlike ToProto, this always sends the storage around the view.
v1::Tensor ToMessage(const Tensor& tensor) {
  v1::Tensor message;
  message.set_dtype(ToProto(tensor.view.dtype()));
  message.mutable_shape()->Assign(tensor.view.shape().begin(), tensor.view.shape().end());
  message.mutable_strides()->Assign(tensor.view.strides().begin(), tensor.view.strides().end());
  message.set_offset(tensor.view.offset());
  message.set_data(tensor.data);
  return message;
}

v1::Reduction ToMessage(const Reduction& reduction) {
  v1::Reduction message;
  message.set_op(static_cast<v1::Op>(reduction.op));
  message.mutable_dims()->Assign(reduction.dims.begin(), reduction.dims.end());
  message.set_keepdim(reduction.keepdim);
  if (reduction.out_dtype) message.set_out_dtype(ToProto(*reduction.out_dtype));
  message.set_skip_nan(reduction.skip_nan);
  message.set_wrap(reduction.wrap);
  message.set_correction(reduction.correction);
  message.set_last_index(reduction.last_index);
  message.set_pre(static_cast<v1::Function>(reduction.pre));
  message.set_post(static_cast<v1::Function>(reduction.post));
  message.set_elementwise(reduction.elementwise);
  return message;
}

std::string OneLine(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  std::string text;
  return printer.PrintToString(message, &text) ? text : "(unprintable)";
}

}  // namespace

v1::ReduceRequest ToMessage(const Tensor& input, const Reduction& reduction,
                            const Options& options) {
  v1::ReduceRequest request;
  *request.mutable_input() = ToMessage(input);
  *request.mutable_reduction() = ToMessage(reduction);
  if (options.clear) request.set_clear(*options.clear);
  if (options.accumulator) *request.mutable_accumulator() = ToMessage(*options.accumulator);
  if (options.state) request.mutable_state()->set_data(*options.state);
  request.set_return_state(options.return_state);
  request.set_omit_output(options.omit_output);
  if (options.weight) request.set_weight(*options.weight);
  if (options.placement) {
    const auto& [origin, full_shape] = *options.placement;
    request.mutable_placement()->mutable_origin()->Assign(origin.begin(), origin.end());
    request.mutable_placement()->mutable_full_shape()->Assign(full_shape.begin(), full_shape.end());
  }
  return request;
}

v1::ScanRequest ToMessage(const Tensor& input, const Scan& scan) {
  v1::ScanRequest request;
  *request.mutable_input() = ToMessage(input);
  request.set_op(static_cast<v1::Op>(scan.op));
  if (scan.dim) request.set_dim(*scan.dim);
  request.set_reverse(scan.reverse);
  request.set_exclusive(scan.exclusive);
  if (scan.out_dtype) request.set_out_dtype(ToProto(*scan.out_dtype));
  request.set_skip_nan(scan.skip_nan);
  request.set_wrap(scan.wrap);
  return request;
}

v1::MergeRequest ToMessage(const std::vector<absl::Cord>& states, const MergeOptions& options) {
  v1::MergeRequest request;
  for (const absl::Cord& state : states) request.add_states()->set_data(state);
  if (options.reduction) *request.mutable_reduction() = ToMessage(*options.reduction);
  request.set_return_state(options.return_state);
  request.set_omit_output(options.omit_output);
  return request;
}

std::string Describe(const Tensor& input, const Reduction& reduction, const Options& options) {
  v1::ReduceRequest request = ToMessage(input, reduction, options);
  request.mutable_input()->clear_data();
  if (request.has_accumulator()) request.mutable_accumulator()->clear_data();
  if (request.has_state()) request.mutable_state()->clear_data();
  return absl::StrCat("Reduce ", OneLine(request));
}

std::string Describe(const Tensor& input, const Scan& scan) {
  v1::ScanRequest request = ToMessage(input, scan);
  request.mutable_input()->clear_data();
  return absl::StrCat("Scan ", OneLine(request));
}

}  // namespace tensorreduce::tests
