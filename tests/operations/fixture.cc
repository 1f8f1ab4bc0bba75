#include "tests/operations/fixture.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>
#include <future>

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>
#include <utility>

#include "absl/time/clock.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "tensor/status_macros.h"

namespace tensorreduce::tests {
namespace {

void ExpectCount(const v1::Tensor& output, int64_t count) {
  EXPECT_EQ(output.data(), std::string_view(reinterpret_cast<const char*>(&count), sizeof count));
}

}  // namespace

Channel Dial(const std::string& address,
             const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

std::unique_ptr<grpc::ClientContext> ContextWith(const Headers& headers) {
  std::unique_ptr<grpc::ClientContext> context = NewContext();
  for (const auto& [key, value] : headers) context->AddMetadata(key, value);
  return context;
}

v1::ReduceRequest SumOfOnes(int64_t count) {
  v1::ReduceRequest request;
  request.mutable_input()->set_dtype(v1::DATA_TYPE_UINT8);
  request.mutable_input()->add_shape(count);
  request.mutable_input()->set_data(std::string(count, '\1'));
  request.mutable_reduction()->set_op(v1::OP_SUM);
  return request;
}

v1::StreamHeader StreamedSum(int64_t count) {
  v1::StreamHeader header;
  *header.mutable_reduce() = SumOfOnes(1);
  header.mutable_reduce()->mutable_input()->set_shape(0, count);
  header.mutable_reduce()->mutable_input()->set_streamed_bytes(count);
  return header;
}

absl::Status FinishSum(OpenStream& stream, int64_t count) {
  stream.Write(absl::Cord(std::string(count, '\1')));
  stream.HalfClose();
  TR_ASSIGN_OR_RETURN(OpenStream::Result result, stream.Finish());
  ExpectCount(result.tensors[0], count);
  return absl::OkStatus();
}

absl::Status Sum(const Channel& channel, const Headers& headers, int64_t count) {
  v1::ReduceResponse response;
  TR_RETURN_IF_ERROR(
      FromGrpc(Stub(channel).Reduce(ContextWith(headers).get(), SumOfOnes(count), &response)));
  ExpectCount(response.output(), count);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Exchange(const Channel& channel, grpc::ClientContext& context,
                                     const char* method, const google::protobuf::Message& message) {
  // On the wire, a stream of one message each way is a unary call.
  using Any = google::protobuf::Message;
  google::protobuf::BoolValue reply;
  std::promise<grpc::Status> status;
  std::future<grpc::Status> ended = status.get_future();
  grpc::TemplatedGenericStub<Any, Any> stub(channel);
  stub.UnaryCall(&context, method, {}, &message, &reply,
                 [&](const grpc::Status& outcome) { status.set_value(outcome); });
  TR_RETURN_IF_ERROR(FromGrpc(ended.get()));
  return reply.SerializeAsString();
}

absl::Status Reflect(const Channel& channel, const Headers& headers) {
  // gRPC installs no header for these messages, and any message can carry unknown fields.
  constexpr int kListServices = 7;
  google::protobuf::BoolValue message;
  message.mutable_unknown_fields()->AddLengthDelimited(kListServices, "*");
  TR_ASSIGN_OR_RETURN(
      const std::string reply,
      Exchange(channel, *ContextWith(headers),
               "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", message));
  EXPECT_THAT(reply, testing::HasSubstr("ReduceService"));
  return absl::OkStatus();
}

Health::ServingStatus CheckHealth(const Channel& channel, const std::string& service) {
  grpc::health::v1::HealthCheckRequest request;
  request.set_service(service);
  Health response;
  const grpc::Status status =
      grpc::health::v1::Health::Stub(channel).Check(NewContext().get(), request, &response);
  return status.ok() ? response.status() : Health::UNKNOWN;
}

HealthWatch::HealthWatch(const Channel& channel)
    : reader_(grpc::health::v1::Health::Stub(channel).Watch(context_.get(), {})) {
  EXPECT_EQ(Next(), Health::SERVING);
}

Health::ServingStatus HealthWatch::Next() {
  Health response;
  return reader_->Read(&response) ? response.status() : Health::UNKNOWN;
}

std::string Exchange(const std::string& address, const std::string& request) {
  const size_t colon = address.rfind(':');
  sockaddr_in peer{.sin_family = AF_INET, .sin_port = htons(std::stoi(address.substr(colon + 1)))};
  EXPECT_EQ(inet_pton(AF_INET, address.substr(0, colon).c_str(), &peer.sin_addr), 1);
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  EXPECT_EQ(connect(descriptor, reinterpret_cast<const sockaddr*>(&peer), sizeof peer), 0);
  std::string reply;
  if (!request.empty() && send(descriptor, request.data(), request.size(), MSG_NOSIGNAL) > 0) {
    std::array<char, 4096> block;
    for (ssize_t size = 0; (size = read(descriptor, block.data(), block.size())) > 0;)
      reply.append(block.data(), size);
  }
  close(descriptor);
  return reply;
}

absl::Status Operations::Start(std::vector<std::string> flags, const std::string& program) {
  if (std::ranges::count(flags, "--backend") == 0) flags.insert(flags.end(), {"--backend", "cpu"});
  TR_ASSIGN_OR_RETURN(server_, ServerProcess::Start(program, std::move(flags)));
  channel_ = Dial(server_->address());
  stub_ = v1::ReduceService::NewStub(channel_);
  return absl::OkStatus();
}

std::map<std::string, double> Operations::Scrape() const {
  const std::string reply = Exchange(server_->metrics_address(), kHttpRequest);
  EXPECT_THAT(reply, testing::StartsWith("HTTP/1.1 200"));
  std::map<std::string, double> values;
  std::istringstream body(reply.substr(reply.find("\r\n\r\n") + 4));
  for (std::string line; std::getline(body, line);) {
    const size_t space = line.rfind(' ');
    if (!line.starts_with('#')) values[line.substr(0, space)] = std::stod(line.substr(space));
  }
  return values;
}

void Operations::AwaitMetric(const std::string& series, double value) const {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (Scrape()[series] != value && absl::Now() < deadline)
    absl::SleepFor(absl::Milliseconds(20));
  EXPECT_LT(absl::Now(), deadline) << series << " is " << Scrape()[series] << ", wanted " << value;
}

}  // namespace tensorreduce::tests
