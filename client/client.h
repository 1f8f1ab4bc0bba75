// A blocking client of the reduction service. Thread-safe; copies share their connections.
//
//   TR_ASSIGN_OR_RETURN(const Client client, Client::Connect("127.0.0.1:50051"));
//   v1::ReduceRequest request;
//   *request.mutable_input() = ToProto(tensor);  // proto/convert.h
//   request.mutable_reduction()->set_op(v1::OP_SUM);
//   TR_ASSIGN_OR_RETURN(const v1::ReduceResponse response, client.Reduce(request));
//
// Each method is the RPC of its name in reduce.proto, except that the `data` of a request or reply
// may have any size. The client streams what one message should not carry, so a caller never sets
// `streamed_bytes`. An error from the server keeps its code, message and reason
// (proto/error_reason.h).

#ifndef TENSORREDUCE_CLIENT_CLIENT_H_
#define TENSORREDUCE_CLIENT_CLIENT_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/client_options.h"  // IWYU pragma: export
#include "tensorreduce/v1/reduce.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace tensorreduce {
namespace client_internal {
class Connections;
}  // namespace client_internal

// "storedTensors/ID" and "accumulators/ID". A whole name is returned as it is.
std::string StoredTensorName(std::string_view id);
std::string AccumulatorName(std::string_view id);
// The ID of either kind of name.
std::string_view ResourceId(std::string_view name);
// 128 random bits, as 32 hexadecimal digits.
std::string NewContributionId();

class Client {
 public:
  // Checks that `address` is HOST:PORT or unix:PATH, or several with commas between, and reads the
  // credentials. Calls connect as needed, through no HTTP proxy. When they can't, they give the
  // address and the cause, as UNAUTHENTICATED if it is surely TLS or the token, and otherwise as
  // UNAVAILABLE.
  //
  // Stateless calls take turns over every address of every host, and move on from one that fails.
  // Calls that involve a stored tensor, an accumulator or a server's file keep to one address, and
  // are INVALID_ARGUMENT with a list.
  static absl::StatusOr<Client> Connect(std::string_view address, const ClientOptions& options = {},
                                        const Credentials& credentials = {});
  // Uses a channel as it is, with its own credentials and size limits, and opens no other.
  explicit Client(std::shared_ptr<grpc::Channel> channel, const ClientOptions& options = {});

  // Calls that change nothing. Once one has reached a server it is repeated after UNAVAILABLE, up
  // to `max_attempts` times in all; a Get is not, once output has gone to a sink. Reduce and
  // BatchReduce spread large inputs over several connections, and give the answer of one call.
  absl::StatusOr<v1::ReduceResponse> Reduce(const v1::ReduceRequest& request,
                                            const CallOptions& options = {}) const;
  absl::StatusOr<v1::ScanResponse> Scan(const v1::ScanRequest& request,
                                        const CallOptions& options = {}) const;
  absl::StatusOr<v1::MergeResponse> Merge(const v1::MergeRequest& request,
                                          const CallOptions& options = {}) const;
  absl::StatusOr<v1::BatchReduceResponse> BatchReduce(const v1::BatchReduceRequest& request,
                                                      const CallOptions& options = {}) const;
  absl::StatusOr<v1::ServerInfo> GetServerInfo(const v1::GetServerInfoRequest& request = {}) const;
  absl::StatusOr<v1::FileInfo> GetFileInfo(const v1::GetFileInfoRequest& request) const;
  absl::StatusOr<v1::StoredTensor> GetStoredTensor(const v1::GetStoredTensorRequest& request,
                                                   const CallOptions& options = {}) const;
  absl::StatusOr<v1::Accumulator> GetAccumulator(const v1::GetAccumulatorRequest& request,
                                                 const CallOptions& options = {}) const;
  absl::StatusOr<v1::ListStoredTensorsResponse> ListStoredTensors(
      const v1::ListStoredTensorsRequest& request) const;
  absl::StatusOr<v1::ListAccumulatorsResponse> ListAccumulators(
      const v1::ListAccumulatorsRequest& request) const;
  // Every page, in order of name.
  absl::StatusOr<std::vector<v1::StoredTensor>> ListAllStoredTensors() const;
  absl::StatusOr<std::vector<v1::Accumulator>> ListAllAccumulators() const;

  // Calls that are not safe to repeat. They are repeated only when an overloaded server turned them
  // away, so after any other UNAVAILABLE they may have taken effect.
  absl::StatusOr<v1::StoredTensor> CreateStoredTensor(const v1::CreateStoredTensorRequest& request,
                                                      const CallOptions& options = {}) const;
  absl::Status DeleteStoredTensor(const v1::DeleteStoredTensorRequest& request) const;
  absl::StatusOr<v1::Accumulator> CreateAccumulator(
      const v1::CreateAccumulatorRequest& request) const;
  absl::Status DeleteAccumulator(const v1::DeleteAccumulatorRequest& request) const;

  // Calls that take effect exactly once. An empty `generation` is looked up once, and an empty
  // `contribution_id` is made up; both then stay the same while the call is repeated after
  // UNAVAILABLE, for `retry_budget`, which outlasts a restart of the server. So `duplicate` may
  // refer to an earlier attempt of this same call. If the outcome stays unknown, the error names
  // the id and generation with which to repeat the call. A client that has never reached its server
  // fails at once.
  //
  // With no `generation`, an id and contents that the previous generation counted are refused, and
  // a reset is for the held generation, if there is one. A reset holds its generation until the
  // result is in hand. To hold it until the result is stored, set `hold`, and afterwards call
  // ReleaseGeneration.
  absl::StatusOr<v1::ContributeResponse> Contribute(const v1::ContributeRequest& request,
                                                    const CallOptions& options = {}) const;
  absl::StatusOr<v1::ResetAccumulatorResponse> ResetAccumulator(
      const v1::ResetAccumulatorRequest& request, const CallOptions& options = {}) const;
  // Says that a held generation's result was delivered. It repeats that reset, without `hold`.
  absl::Status ReleaseGeneration(std::string_view name, std::string_view generation) const;

 private:
  Client(std::shared_ptr<client_internal::Connections> connections, const ClientOptions& options);

  std::shared_ptr<client_internal::Connections> connections_;
  ClientOptions options_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_CLIENT_H_
