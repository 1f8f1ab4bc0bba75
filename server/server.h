// The gRPC server: the reduction service, standard health and reflection, and the ports for probes
// and metrics.
//
//   TR_ASSIGN_OR_RETURN(auto server, Server::Start({.listen = "127.0.0.1:0"}));
//   auto channel = grpc::CreateChannel(server->address(), grpc::InsecureChannelCredentials());

#ifndef TENSORREDUCE_SERVER_SERVER_H_
#define TENSORREDUCE_SERVER_SERVER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/channel.h"
#include "kernels/runtime/backend.h"
#include "server/options.h"

namespace tensorreduce {

class Server {
 public:
  // Changes the backend that the options describe, as a test of faults does.
  using WrapBackend = std::function<std::unique_ptr<Backend>(std::unique_ptr<Backend>)>;

  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       const WrapBackend& wrap = nullptr);
  // Stops, if it hasn't yet.
  virtual ~Server() = default;

  // Turns NOT_SERVING, finishes the calls in flight as the options say, and closes the port.
  virtual void Stop() = 0;
  // Whether the device has failed for good. The server is then NOT_SERVING and refuses calls, and
  // only a new process can use the device again. Stop ends the calls that are left without delay.
  virtual bool failed() const = 0;

  // HOST:PORT, with the port that was bound.
  virtual const std::string& address() const = 0;
  virtual std::shared_ptr<grpc::Channel> InProcessChannel() = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_SERVER_H_
