#include "server/engine/reply.h"

#include "kernels/state/finishing.h"
#include "proto/convert.h"

namespace tensorreduce {

// An empty tensor written by hand has no storage and no values, and counts as `values`.
Encoding EncodingOf(const v1::Tensor& input, const Call& call) {
  if (call.eager()) return Encoding::kSent;
  const bool values = input.storage_case() == v1::Tensor::STORAGE_NOT_SET && !call.streamed();
  return values ? Encoding::kValues : Encoding::kData;
}

int64_t HeldBytes(const OutcomeSize& size, Encoding encoding) {
  const int64_t others = MemoryNeed::Add(size.state_bytes, size.second_bytes);
  if (encoding == Encoding::kSent || size.output_bytes == 0) return others;
  return MemoryNeed::Add(others, encoding == Encoding::kValues
                                     ? SaturatingBytes(size.elements, sizeof(double))
                                     : size.output_bytes);
}

absl::Status CheckReply(const Call& call, const Limits& limits, absl::int128 bytes) {
  return call.streamed() ? absl::OkStatus() : CheckReplyBytes(limits, bytes);
}

v1::Tensor StreamedTensor(DType dtype, const Extents& shape) {
  v1::Tensor tensor;
  tensor.set_dtype(ToProto(dtype));
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  tensor.set_streamed_bytes(SaturatingBytes(ElementCount(shape).value_or(0), SizeOf(dtype)));
  return tensor;
}

absl::StatusOr<v1::Tensor> EncodeOutput(const Tensor& output, Encoding encoding) {
  if (encoding == Encoding::kValues) return ToProtoValues(output);
  if (encoding == Encoding::kData) return ToProto(output);
  return StreamedTensor(output.view.dtype(), output.view.shape());
}

v1::Execution ExecutionOf(const Fed& fed, const Call& call, const Backend& backend) {
  v1::Execution execution;
  execution.set_backend(backend.name());
  execution.set_plan(fed.outcome->plan);
  execution.set_queue_seconds(call.waited_seconds() + fed.queue_seconds);
  execution.set_transfer_seconds(fed.upload_seconds + fed.outcome->download_seconds);
  execution.set_compute_seconds(fed.compute_seconds - fed.outcome->download_seconds);
  return execution;
}

}  // namespace tensorreduce
