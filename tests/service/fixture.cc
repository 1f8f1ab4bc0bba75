#include "tests/service/fixture.h"

#include <chrono>
#include <thread>

#include "absl/strings/match.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "tensor/status_macros.h"
#include "tests/gpu.h"

namespace tensorreduce::tests {

std::unique_ptr<grpc::ClientContext> NewContext() {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(2));
  return context;
}

absl::Status Check(const absl::StatusOr<reference::Answer>& want,
                   const absl::StatusOr<v1::Tensor>& output) {
  TR_RETURN_IF_ERROR(output.status());
  TR_ASSIGN_OR_RETURN(const Tensor tensor, FromProto(*output, "output"));
  return reference::Check(want.value(), tensor);
}

void ExpectError(const absl::Status& status, absl::StatusCode code, std::string_view words) {
  EXPECT_TRUE(status.code() == code && absl::StrContains(status.message(), words))
      << status << "\nwanted " << code << " with " << words;
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "--max-")) {
    EXPECT_TRUE(absl::StrContains(status.message(), "--" + LimitOf(status)) &&
                !LimitOf(status).empty())
        << status;
  }
}

void MoveTo(absl::Cord& stream, v1::Tensor& tensor) {
  if (!tensor.has_data()) return;
  stream.Append(tensor.data());
  tensor.set_streamed_bytes(static_cast<int64_t>(tensor.data().size()));
}

void MoveTo(absl::Cord& stream, v1::State& state) {
  stream.Append(state.data());
  state.set_streamed_bytes(static_cast<int64_t>(state.data().size()));
  state.clear_data();
}

OpenStream::OpenStream(Stub& stub, const v1::StreamHeader& header)
    : stream_(stub.Stream(context_.get())) {
  v1::StreamRequest message;
  *message.mutable_header() = header;
  Write(message);
}

void OpenStream::Write(const absl::Cord& bytes, size_t chunk_bytes) {
  v1::StreamRequest message;
  for (size_t at = 0; at < bytes.size(); at += chunk_bytes) {
    message.set_chunk(bytes.Subcord(at, chunk_bytes));
    if (!stream_->Write(message)) return;
  }
}

bool OpenStream::ReadOne() {
  v1::StreamResponse message;
  if (!stream_->Read(&message)) return false;
  result_.reply.MergeFrom(message.reply());
  if (!message.has_chunk()) return true;
  const v1::ReplyChunk& chunk = message.chunk();
  if (chunk.state()) {
    result_.states[chunk.index()].Append(chunk.data());
    return true;
  }
  EXPECT_NE(chunk.has_tensor(), result_.tensors.contains(chunk.index()));
  v1::Tensor& tensor = result_.tensors.try_emplace(chunk.index(), chunk.tensor()).first->second;
  absl::Cord bytes = tensor.data();
  bytes.Append(chunk.data());
  tensor.set_data(bytes);
  return true;
}

absl::StatusOr<OpenStream::Result> OpenStream::Finish() {
  while (ReadOne()) {
  }
  TR_RETURN_IF_ERROR(FromGrpc(stream_->Finish()));
  return result_;
}

void Service::SetUp() {
  const absl::Status status = Start({});
  if (!status.ok() && GetParam() == BackendChoice::kCuda) return ReportMissingGpu(status);
  ASSERT_EQ(status, absl::OkStatus());
}

absl::Status Service::Start(const Limits& limits, const std::string& data_root) {
  stub_.reset();
  stock_.reset();
  server_.reset();
  TR_ASSIGN_OR_RETURN(server_, Server::Start({.listen = "127.0.0.1:0",
                                              .backend = GetParam(),
                                              .limits = limits,
                                              .data_root = data_root}));
  stub_ = Connect(/*large_replies=*/true);
  stock_ = Connect();
  return absl::OkStatus();
}

std::unique_ptr<Stub> Service::Connect(bool large_replies) const {
  grpc::ChannelArguments arguments;
  if (large_replies) arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return v1::ReduceService::NewStub(
      grpc::CreateCustomChannel(server_->address(), grpc::InsecureChannelCredentials(), arguments));
}

absl::StatusOr<v1::ReduceResponse> Service::Send(const v1::ReduceRequest& request) const {
  return Call(*stub_, &Stub::Reduce, request);
}
absl::StatusOr<v1::ScanResponse> Service::Send(const v1::ScanRequest& request) const {
  return Call(*stub_, &Stub::Scan, request);
}
absl::StatusOr<v1::MergeResponse> Service::Send(const v1::MergeRequest& request) const {
  return Call(*stub_, &Stub::Merge, request);
}

absl::StatusOr<OpenStream::Result> Service::Stream(const v1::StreamHeader& header,
                                                   const absl::Cord& bytes,
                                                   size_t chunk_bytes) const {
  OpenStream stream(*stock_, header);
  std::jthread writer([&] {
    stream.Write(bytes, chunk_bytes);
    stream.HalfClose();
  });
  while (header.eager_output() && stream.ReadOne()) {
  }
  writer.join();
  return stream.Finish();
}

absl::StatusOr<v1::Tensor> Service::Stream(v1::ReduceRequest request, bool eager,
                                           size_t chunk_bytes) const {
  absl::Cord bytes;
  if (request.has_accumulator()) MoveTo(bytes, *request.mutable_accumulator());
  if (request.has_state()) MoveTo(bytes, *request.mutable_state());
  MoveTo(bytes, *request.mutable_input());
  v1::StreamHeader header;
  *header.mutable_reduce() = std::move(request);
  header.set_eager_output(eager);
  TR_ASSIGN_OR_RETURN(OpenStream::Result result, Stream(header, bytes, chunk_bytes));
  EXPECT_EQ(result.reply.reduce().output().streamed_bytes(), result.tensors[0].data().size());
  return result.tensors[0];
}

absl::StatusOr<v1::Tensor> Service::Stream(v1::ScanRequest request, bool eager) const {
  absl::Cord bytes;
  MoveTo(bytes, *request.mutable_input());
  v1::StreamHeader header;
  *header.mutable_scan() = std::move(request);
  header.set_eager_output(eager);
  TR_ASSIGN_OR_RETURN(OpenStream::Result result, Stream(header, bytes));
  EXPECT_EQ(result.reply.scan().output().streamed_bytes(), result.tensors[0].data().size());
  return result.tensors[0];
}

void Service::AwaitUsage(const std::string& flag, int64_t amount) const {
  int64_t used = -1;
  for (int turn = 0; turn < 6000; ++turn) {
    used = Call(*stub_, &Stub::GetServerInfo, v1::GetServerInfoRequest()).value().usage().at(flag);
    if (used == amount) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  ADD_FAILURE() << flag << " stays at " << used << ", wanted " << amount;
}

void Service::AwaitIdle() const {
  // The question itself is a call.
  AwaitUsage("max-calls", 1);
  AwaitUsage("max-memory-bytes", 0);
}

}  // namespace tensorreduce::tests
