#include "tests/accumulators/calls.h"

#include <utility>

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/convert.h"
#include "tensor/status_macros.h"
#include "tensor/testing.h"

namespace tensorreduce::tests {

std::unique_ptr<Stub> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A channel mustn't inherit the failures of an earlier one to the same port.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return v1::ReduceService::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

void AddPart(v1::ContributeRequest& request, const std::string& key, const Tensor& tensor) {
  v1::ContributeRequest::Part& part = *request.add_parts();
  part.set_key(key);
  *part.mutable_input() = ToProto(tensor);
}

std::vector<double> ValuesOf(const v1::Tensor& tensor) {
  return ElementsOf(FromProto(tensor, "tensor").value());
}

Upload::Upload(Stub& stub, v1::ContributeRequest request) {
  for (auto& part : *request.mutable_parts()) MoveTo(unsent_, *part.mutable_input());
  v1::StreamHeader header;
  *header.mutable_contribute() = std::move(request);
  stream_.emplace(stub, header);
}

Upload::~Upload() {
  if (!stream_) return;
  stream_->Cancel();
  stream_->Finish().IgnoreError();
}

void Upload::Send(int64_t bytes) {
  // Odd, so that chunks end within elements.
  stream_->Write(unsent_.Subcord(0, bytes), 10'003);
  unsent_.RemovePrefix(bytes);
}

absl::StatusOr<v1::ContributeResponse> Upload::Finish() {
  HalfClose();
  const absl::StatusOr<OpenStream::Result> result = stream_->Finish();
  stream_.reset();
  TR_RETURN_IF_ERROR(result.status());
  return result->reply.contribute();
}

absl::StatusOr<v1::ContributeResponse> Upload::Complete() {
  Send(bytes_left());
  return Finish();
}

}  // namespace tensorreduce::tests
