// The gRPC server: the reduction service, standard health and reflection.
//
//   TR_ASSIGN_OR_RETURN(auto server, Server::Start({.listen = "127.0.0.1:0"}));
//   auto channel = grpc::CreateChannel(server->address(), grpc::InsecureChannelCredentials());

#ifndef TENSORREDUCE_SERVER_SERVER_H_
#define TENSORREDUCE_SERVER_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "grpcpp/channel.h"
#include "kernels/backend.h"
#include "server/accumulators/options.h"
#include "server/limits.h"
#include "spdlog/fwd.h"

namespace grpc {
class Server;
}  // namespace grpc

namespace tensorreduce {

namespace accumulators {
class Registry;
}  // namespace accumulators
class Engine;
class Service;

enum class BackendChoice : uint8_t { kAuto, kCuda, kCpu };

struct ServerOptions {
  // HOST:PORT; port 0 picks a free one. Empty opens no port, for InProcessChannel alone.
  std::string listen = "127.0.0.1:50051";
  BackendChoice backend = BackendChoice::kAuto;
  Limits limits;
  // Pieces of work that run at once: CUDA streams, or their like on the CPU.
  int streams = 4;
  // Threads of the CPU backend; 0 means one for each core that the process may use.
  int threads = 0;
  // The folder whose files requests may name. Empty allows none.
  std::string data_root;
  accumulators::Options accumulators;
  // Null keeps the server quiet.
  std::shared_ptr<spdlog::logger> log;
};

class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // Serves `backend` instead of the one that `options` describe.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       std::unique_ptr<Backend> backend);
  // Stops taking calls and finishes those in flight.
  ~Server();

  // HOST:PORT, with the port that was bound.
  const std::string& address() const { return address_; }
  std::shared_ptr<grpc::Channel> InProcessChannel();

 private:
  Server(const ServerOptions& options, std::unique_ptr<Backend> backend);
  absl::Status Build(const ServerOptions& options);
  absl::Status Listen(const std::string& listen);

  std::shared_ptr<spdlog::logger> log_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<accumulators::Registry> registry_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::jthread housekeeper_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_SERVER_H_
