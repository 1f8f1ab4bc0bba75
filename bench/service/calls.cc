#include "bench/service/calls.h"

#include <algorithm>
#include <chrono>

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/status.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

void Bound(grpc::ClientContext& context) {
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(5));
}

}  // namespace

std::unique_ptr<Stub> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return v1::ReduceService::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

absl::Cord Ones(int64_t bytes) {
  const std::vector<float> ones(bytes / 4, 1);
  return absl::Cord(std::string(reinterpret_cast<const char*>(ones.data()), bytes));
}

v1::ReduceRequest SumRequest(int64_t bytes) {
  v1::ReduceRequest request;
  request.mutable_input()->set_dtype(v1::DATA_TYPE_FLOAT32);
  request.mutable_input()->add_shape(bytes / 4);
  request.mutable_reduction()->set_op(v1::OP_SUM);
  return request;
}

absl::Status CheckSum(const absl::Cord& output, int64_t bytes) {
  const int64_t count = bytes / 4;
  const auto sum = static_cast<float>(count);
  return output == std::string_view(reinterpret_cast<const char*>(&sum), sizeof sum)
             ? absl::OkStatus()
             : absl::InternalError("the sum is wrong");
}

absl::StatusOr<absl::Cord> StreamOnes(Stub& stub, const v1::StreamHeader& header, int64_t bytes) {
  static const absl::Cord ones = Ones(kChunkBytes);
  grpc::ClientContext context;
  Bound(context);
  const auto stream = stub.Stream(&context);
  v1::StreamRequest request;
  *request.mutable_header() = header;
  for (int64_t at = 0; stream->Write(request) && at < bytes; at += kChunkBytes)
    request.set_chunk(ones.Subcord(0, std::min(kChunkBytes, bytes - at)));
  stream->WritesDone();
  absl::Cord output;
  for (v1::StreamResponse response; stream->Read(&response);)
    output.Append(response.chunk().data());
  TR_RETURN_IF_ERROR(FromGrpc(stream->Finish()));
  return output;
}

absl::StatusOr<absl::Cord> Reduce(Stub& stub, const v1::ReduceRequest& request) {
  grpc::ClientContext context;
  Bound(context);
  v1::ReduceResponse response;
  TR_RETURN_IF_ERROR(FromGrpc(stub.Reduce(&context, request, &response)));
  return response.output().data();
}

}  // namespace tensorreduce::bench
