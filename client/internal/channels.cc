#include "client/internal/channels.h"

#include <string>

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace tensorreduce::client_internal {
namespace {

// A host that vanishes or a server that is stopped closes nothing. Pings notice that in 35 seconds,
// which leaves a call time for its other attempts within the minute.
constexpr absl::Duration kPingInterval = absl::Seconds(10);
constexpr absl::Duration kPingTimeout = absl::Seconds(25);
constexpr absl::Duration kPatientPingTimeout = absl::Minutes(10);

std::shared_ptr<grpc::Channel> NewChannel(const Address& address, const std::string& authority,
                                          const TlsFiles* tls, absl::Duration ping_timeout) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetMaxSendMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Also the name that TLS asks for, and checks.
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority);
  // Otherwise channels to one address share a connection, and its reconnect backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // While other replicas serve, these decide how soon one that has restarted gets calls again.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 250);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, absl::ToInt64Milliseconds(kPingInterval));
  // gRPC gives the first to TCP too, which ends an upload so stuck that no ping gets out.
  for (const char* name : {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, "grpc.http2.ping_timeout_ms"})
    arguments.SetInt(name, absl::ToInt64Milliseconds(ping_timeout));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  // By default gRPC all but stops pinging when it has nothing else to send, as in a long call.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const std::shared_ptr<grpc::ChannelCredentials> credentials =
      tls == nullptr ? grpc::InsecureChannelCredentials()
                     : grpc::SslCredentials({.pem_root_certs = tls->roots,
                                             .pem_private_key = tls->key,
                                             .pem_cert_chain = tls->certificates});
  // With the scheme spelled out, gRPC can't take a host's name for one.
  return grpc::CreateCustomChannel("dns:///" + address.ToString(), credentials, arguments);
}

}  // namespace

grpc_connectivity_state Link::Await(absl::Time deadline) const {
  while (true) {
    const grpc_connectivity_state now = channel->GetState(/*try_to_connect=*/true);
    if (now != GRPC_CHANNEL_IDLE && now != GRPC_CHANNEL_CONNECTING) return now;
    if (!channel->WaitForStateChange(now, absl::ToChronoTime(deadline))) return now;
  }
}

std::shared_ptr<const Link> Channels::NewLink(const Replica& replica,
                                              absl::Duration ping_timeout) const {
  std::shared_ptr<const TlsFiles> tls = secrets_.tls();
  const std::string& name = secrets_.server_name();
  const std::shared_ptr<grpc::Channel> channel = NewChannel(
      replica.address, name.empty() ? replica.name.ToString() : name, tls.get(), ping_timeout);
  return std::make_shared<Link>(channel, std::make_unique<Stub>(channel), replica, std::move(tls));
}

std::shared_ptr<const Link> Channels::Find(const Replica& replica, int lane) {
  const absl::MutexLock lock(mutex_);
  std::shared_ptr<const Link>& link = links_[{replica, lane}];
  if (link == nullptr || link->tls != secrets_.tls()) link = NewLink(replica, kPingTimeout);
  return link;
}

std::shared_ptr<const Link> Channels::NewPatient(const Replica& replica) const {
  return NewLink(replica, kPatientPingTimeout);
}

void Channels::Drop(absl::FunctionRef<bool(const Link&)> unwanted) {
  const absl::MutexLock lock(mutex_);
  std::erase_if(links_, [&](const auto& entry) { return unwanted(*entry.second); });
}

}  // namespace tensorreduce::client_internal
