// A blocking client of the reduction service. Thread-safe; copies share one connection.
//
//   TR_ASSIGN_OR_RETURN(const Client client, Client::Connect("127.0.0.1:50051"));
//   v1::ReduceRequest request;
//   *request.mutable_input() = ToProto(tensor);  // proto/convert.h
//   request.mutable_reduction()->set_op(v1::OP_SUM);
//   TR_ASSIGN_OR_RETURN(const v1::ReduceResponse response, client.Reduce(request));

#ifndef TENSORREDUCE_CLIENT_CLIENT_H_
#define TENSORREDUCE_CLIENT_CLIENT_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace tensorreduce {

struct ClientOptions {
  // How long a call waits for a server that neither accepts nor refuses the connection.
  absl::Duration connect_timeout = absl::Seconds(5);
  // How long a call may take once connected.
  absl::Duration call_timeout = absl::InfiniteDuration();
};

class Client {
 public:
  // Checks that `address` is HOST:PORT. Calls connect as needed, in plain text and through no HTTP
  // proxy; when they can't, they give UNAVAILABLE with the address and the cause. Only the server
  // and Protocol Buffers (2 GiB) limit a message's size.
  static absl::StatusOr<Client> Connect(std::string_view address,
                                        const ClientOptions& options = {});
  // Uses a channel as it is, with its own credentials and size limits.
  explicit Client(std::shared_ptr<grpc::Channel> channel, const ClientOptions& options = {})
      : channel_(std::move(channel)), options_(options) {}

  // An error from the server keeps its code and message.
  absl::StatusOr<v1::ReduceResponse> Reduce(const v1::ReduceRequest& request) const;
  absl::StatusOr<v1::ScanResponse> Scan(const v1::ScanRequest& request) const;
  absl::StatusOr<v1::MergeResponse> Merge(const v1::MergeRequest& request) const;

 private:
  template <typename Response, typename Method, typename Request>
  absl::StatusOr<Response> Call(Method method, const Request& request) const;

  std::shared_ptr<grpc::Channel> channel_;
  ClientOptions options_;
  // Empty for a caller's channel, which may be in-process and so have no connection to watch.
  std::string address_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_CLIENT_H_
