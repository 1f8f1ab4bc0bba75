// The gRPC server: the reduction service, standard health and reflection.
//
//   TR_ASSIGN_OR_RETURN(auto server, Server::Start({.listen = "127.0.0.1:0"}));
//   auto channel = grpc::CreateChannel(server->address(), grpc::InsecureChannelCredentials());

#ifndef TENSORREDUCE_SERVER_SERVER_H_
#define TENSORREDUCE_SERVER_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/channel.h"
#include "server/engine.h"

namespace tensorreduce {

enum class BackendChoice : uint8_t { kAuto, kCuda, kCpu };

struct ServerOptions {
  // HOST:PORT; port 0 picks a free one. Empty opens no port, for InProcessChannel alone.
  std::string listen = "127.0.0.1:50051";
  BackendChoice backend = BackendChoice::kAuto;
  Limits limits;
};

class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // Stops taking calls and finishes those in flight.
  ~Server();

  // HOST:PORT, with the port that was bound.
  const std::string& address() const;
  std::shared_ptr<grpc::Channel> InProcessChannel();
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_SERVER_H_
