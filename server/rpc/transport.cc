#include "server/rpc/transport.h"

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "google/protobuf/message.h"
#include "grpc/compression.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_interceptor.h"
#include "server/engine/limits.h"

namespace tensorreduce {
namespace {

constexpr int kFrameBytes = 4 << 20;
// On one connection, for health checks and for the calls that are being refused.
constexpr int kSpareStreams = 1024;
// Only reflection takes a thread of gRPC's for a whole call.
constexpr int kReflectionThreads = 64;
constexpr int kHandshakeMilliseconds = 20'000;
// By default gRPC never pings an idle connection, and one whose client has vanished stays for good.
constexpr int kKeepaliveMilliseconds = 300'000;
constexpr int kPingMilliseconds = 60'000;
// Clients may ping every 10 seconds, and the network may bring two pings closer together.
constexpr int kLeastPingGapMilliseconds = 5'000;
constexpr size_t kReflectionRequestBytes = 64 << 10;

// Reflection keeps a request and echoes it, in copies that gRPC's quota doesn't count. This cancels
// a call whose request is far larger than any name.
class ReflectionBound final : public grpc::experimental::Interceptor {
 public:
  class Factory final : public grpc::experimental::ServerInterceptorFactoryInterface {
    Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* call) override {
      // Whole names, since the request of any other method need not be a parsed message.
      const std::string_view method = call->method();
      if (method != "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" &&
          method != "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo") {
        return nullptr;
      }
      return new ReflectionBound(*call->server_context());
    }
  };

 private:
  explicit ReflectionBound(grpc::ServerContextBase& context) : context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            grpc::experimental::InterceptionHookPoints::POST_RECV_MESSAGE)) {
      auto* const request = static_cast<google::protobuf::Message*>(batch->GetRecvMessage());
      if (request != nullptr && request->ByteSizeLong() > kReflectionRequestBytes) {
        request->Clear();
        context_.TryCancel();
      }
    }
    batch->Proceed();
  }

  grpc::ServerContextBase& context_;
};

}  // namespace

void SetProtocolRules(grpc::ServerBuilder& builder) {
  // gRPC inflates a message outside its quota and before we see it, so many small messages could
  // take any amount of memory. Disabling an algorithm gives its callers UNIMPLEMENTED. The last
  // setting rules out inflating even if a message is read before that refusal takes effect.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);

  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kLeastPingGapMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  // Otherwise a second server on the port would silently take a share of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

void BoundTransport(const Limits& limits, grpc::ServerBuilder& builder) {
  SetProtocolRules(builder);
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(std::make_unique<ReflectionBound::Factory>());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  builder.SetMaxReceiveMessageSize(static_cast<int>(LargestMessage(limits)));
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(ReceiveQuota(limits)).SetMaxThreads(kReflectionThreads));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(limits.max_calls) + kSpareStreams);
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, limits.max_connections);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingMilliseconds);
  // By default gRPC widens each stream's window to tens of megabytes, which no limit of ours
  // counts.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             static_cast<int>(kStreamWindowBytes));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kFrameBytes);
}

}  // namespace tensorreduce
