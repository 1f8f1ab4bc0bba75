#include "client/internal/connections.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace tensorreduce::client_internal {
namespace {

bool IsHostAndPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return false;
  const std::string_view host = address.substr(0, colon);
  const std::string_view digits = address.substr(colon + 1);
  const bool ipv6 = host.starts_with('[') && host.ends_with(']');
  const std::string_view punctuation = ipv6 ? "[]:.%" : ".-_";
  const auto fits_host = [&](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos;
  };
  int port = 0;
  return std::ranges::all_of(host, fits_host) && std::ranges::all_of(digits, absl::ascii_isdigit) &&
         absl::SimpleAtoi(digits, &port) && port >= 1 && port <= 65535;
}

std::shared_ptr<grpc::Channel> NewChannel(std::string_view address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetMaxSendMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise channels to one address share a connection, and its reconnect backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A host that vanishes closes nothing. Servers take pings under five minutes apart for abuse.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, absl::ToInt64Milliseconds(absl::Minutes(6)));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, absl::ToInt64Milliseconds(absl::Minutes(1)));
  // With the scheme spelled out, gRPC can't take a host's name for one.
  return grpc::CreateCustomChannel(absl::StrCat("dns:///", address),
                                   grpc::InsecureChannelCredentials(), arguments);
}

// Whether the channel connected, or nullopt if it is still trying when the time is up.
std::optional<bool> AwaitConnection(grpc::Channel& channel, absl::Time deadline) {
  while (true) {
    const grpc_connectivity_state state = channel.GetState(/*try_to_connect=*/true);
    if (state != GRPC_CHANNEL_IDLE && state != GRPC_CHANNEL_CONNECTING) {
      return state == GRPC_CHANNEL_READY;
    }
    if (!channel.WaitForStateChange(state, absl::ToChronoTime(deadline))) return std::nullopt;
  }
}

absl::Status Unreachable(std::string_view address, std::string_view cause) {
  return absl::UnavailableError(absl::StrFormat(
      "can't reach a server at %s; check that `reduced --listen` serves that address (%s)", address,
      cause));
}

// Only gRPC's wording tells this of a channel whose state can't be asked for.
bool FoundNoServer(const absl::Status& status) {
  return absl::IsUnavailable(status) &&
         (absl::StrContains(status.message(), "failed to connect to all addresses") ||
          absl::StrContains(status.message(), "errors resolving"));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connections>> Connections::To(std::string_view address) {
  if (!IsHostAndPort(address)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the server's address is \"%s\"; it must be HOST:PORT, such as 127.0.0.1:50051",
        absl::CHexEscape(address)));
  }
  auto connections = std::make_shared<Connections>();
  connections->address_ = address;
  return connections;
}

std::shared_ptr<Connections> Connections::Over(std::shared_ptr<grpc::Channel> channel) {
  auto connections = std::make_shared<Connections>();
  const absl::MutexLock lock(connections->mutex_);
  auto stub = std::make_shared<Stub>(channel);
  connections->lanes_[0] = {std::move(channel), std::move(stub)};
  return connections;
}

Connections::Lane Connections::Find(int lane) {
  const absl::MutexLock lock(mutex_);
  Lane& found = lanes_[lane];
  // A channel that failed to connect refuses calls for up to two minutes, even if the server is
  // back. A new one tries at once.
  if (has_lanes() &&
      (found.channel == nullptr ||
       found.channel->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE)) {
    found.channel = NewChannel(address_);
    found.stub = std::make_shared<Stub>(found.channel);
  }
  return found;
}

absl::StatusOr<std::shared_ptr<Stub>> Connections::Open(int lane, absl::Duration timeout) {
  const Lane found = Find(lane);
  if (!has_lanes()) return found.stub;
  const absl::Time deadline = absl::Now() + timeout;
  const std::optional<bool> connected = AwaitConnection(*found.channel, deadline);
  if (!connected) return Unreachable(address_, "no answer in " + absl::FormatDuration(timeout));
  if (*connected) return found.stub;

  // On a channel that failed to connect, any call ends at once and tells why.
  grpc::ClientContext context;
  Prepare(context, absl::Now() + timeout);
  v1::ServerInfo unused;
  const grpc::Status probe = found.stub->GetServerInfo(&context, {}, &unused);
  if (probe.ok() || probe.error_code() == grpc::StatusCode::UNIMPLEMENTED) return found.stub;
  return Unreachable(address_, probe.error_message());
}

void Connections::Prepare(grpc::ClientContext& context, absl::Time deadline) const {
  context.set_deadline(absl::ToChronoTime(deadline));
}

bool Connections::NoteOutcome(const absl::Status& status) {
  if (!has_lanes() && FoundNoServer(status)) return false;
  reached_ = true;
  return true;
}

}  // namespace tensorreduce::client_internal
