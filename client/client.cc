#include "client/client.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/status.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce {
namespace {

using Stub = v1::ReduceService::Stub;

constexpr size_t kMaxProtobufBytes = std::numeric_limits<int32_t>::max();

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

std::chrono::system_clock::time_point After(absl::Duration timeout) {
  return absl::ToChronoTime(absl::Now() + timeout);
}

// Whether the channel connected, or nullopt if it is still trying when the time is up.
std::optional<bool> AwaitConnection(grpc::Channel& channel, absl::Duration timeout) {
  const auto deadline = After(timeout);
  while (true) {
    const grpc_connectivity_state state = channel.GetState(/*try_to_connect=*/true);
    if (state != GRPC_CHANNEL_IDLE && state != GRPC_CHANNEL_CONNECTING) {
      return state == GRPC_CHANNEL_READY;
    }
    if (!channel.WaitForStateChange(state, deadline)) return std::nullopt;
  }
}

absl::Status Unreachable(std::string_view address, std::string_view cause) {
  return absl::UnavailableError(absl::StrFormat(
      "can't reach a server at %s; check that `reduced --listen` serves that address (%s)", address,
      cause));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, const ClientOptions& options) {
  if (!IsHostAndPort(address)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the server's address is \"%s\"; it must be HOST:PORT, such as 127.0.0.1:50051",
        absl::CHexEscape(address)));
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetMaxSendMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // With the scheme spelled out, gRPC can't take a host's name for one.
  Client client(grpc::CreateCustomChannel(absl::StrCat("dns:///", address),
                                          grpc::InsecureChannelCredentials(), arguments),
                options);
  client.address_ = address;
  return client;
}

template <typename Response, typename Method, typename Request>
absl::StatusOr<Response> Client::Call(Method method, const Request& request) const {
  if (const size_t bytes = request.ByteSizeLong(); bytes > kMaxProtobufBytes) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the request has %d bytes, but a message carries less than 2 GiB; send it in pieces",
        bytes));
  }
  const std::optional<bool> connected =
      address_.empty() ? true : AwaitConnection(*channel_, options_.connect_timeout);
  if (!connected) {
    return Unreachable(address_, "no answer in " + absl::FormatDuration(options_.connect_timeout));
  }

  // On a channel that failed to connect, the call ends at once and tells why.
  grpc::ClientContext context;
  context.set_deadline(After(options_.call_timeout));
  Stub stub(channel_);
  Response response;
  absl::Status status = FromGrpc((stub.*method)(&context, request, &response));
  if (status.ok()) return response;
  if (!*connected && absl::IsUnavailable(status)) return Unreachable(address_, status.message());
  if (absl::IsDeadlineExceeded(status) && options_.call_timeout != absl::InfiniteDuration()) {
    return absl::DeadlineExceededError("no reply in " +
                                       absl::FormatDuration(options_.call_timeout));
  }
  return status;
}

absl::StatusOr<v1::ReduceResponse> Client::Reduce(const v1::ReduceRequest& request) const {
  return Call<v1::ReduceResponse>(&Stub::Reduce, request);
}

absl::StatusOr<v1::ScanResponse> Client::Scan(const v1::ScanRequest& request) const {
  return Call<v1::ScanResponse>(&Stub::Scan, request);
}

absl::StatusOr<v1::MergeResponse> Client::Merge(const v1::MergeRequest& request) const {
  return Call<v1::MergeResponse>(&Stub::Merge, request);
}

}  // namespace tensorreduce
