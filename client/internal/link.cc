#include "client/internal/link.h"

#include <utility>

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace tensorreduce::client_internal {
namespace {

// A host that vanishes or a server that is stopped closes nothing. Pings notice that in 35 seconds,
// which leaves a call time for its other attempts within the minute.
constexpr int kPingIntervalMs = 10'000;
constexpr int kPingTimeoutMs = 25'000;
constexpr int kPatientPingTimeoutMs = 600'000;

}  // namespace

bool Link::Await(absl::Time deadline) const {
  grpc_connectivity_state now = channel->GetState(/*try_to_connect=*/true);
  while ((now == GRPC_CHANNEL_IDLE || now == GRPC_CHANNEL_CONNECTING) &&
         channel->WaitForStateChange(now, absl::ToChronoTime(deadline))) {
    now = channel->GetState(/*try_to_connect=*/true);
  }
  return now == GRPC_CHANNEL_READY;
}

LinkPtr NewLink(const Target& target, Secrets& secrets, bool patient) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetMaxSendMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Also the name that TLS asks for, and checks.
  std::string name = secrets.server_name();
  if (name.empty()) name = target.name.is_socket() ? "localhost" : target.name.ToString();
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, name);
  arguments.SetLoadBalancingPolicyName(target.dialed.IsName() ? "round_robin" : "pick_first");
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // Otherwise channels to one address share a connection, and its reconnect backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // While other replicas serve, these decide how soon one that has restarted gets calls again.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 250);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  // gRPC gives the first to TCP too, which ends an upload so stuck that no ping gets out.
  for (const char* key : {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, "grpc.http2.ping_timeout_ms"})
    arguments.SetInt(key, patient ? kPatientPingTimeoutMs : kPingTimeoutMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  // By default gRPC all but stops pinging when it has nothing else to send, as in a long call.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);

  std::shared_ptr<const TlsFiles> tls = secrets.tls();
  const std::shared_ptr<grpc::ChannelCredentials> credentials =
      tls == nullptr ? grpc::InsecureChannelCredentials()
                     : grpc::SslCredentials({.pem_root_certs = tls->roots,
                                             .pem_private_key = tls->key,
                                             .pem_cert_chain = tls->certificates});
  const std::shared_ptr<grpc::Channel> channel =
      grpc::CreateCustomChannel(target.dialed.Uri(target.dns_server), credentials, arguments);
  return std::make_shared<Link>(channel, std::make_unique<Stub>(channel), target, std::move(tls));
}

}  // namespace tensorreduce::client_internal
