// How a server is set up. docs/server.md gives the flag for each.

#ifndef TENSORREDUCE_SERVER_OPTIONS_H_
#define TENSORREDUCE_SERVER_OPTIONS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "server/engine/accumulators/options.h"
#include "server/engine/data/loans.h"
#include "server/engine/limits.h"
#include "server/security/options.h"
#include "spdlog/fwd.h"

namespace tensorreduce {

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
  // For a program that embeds the server.
  Loans loans;
  accumulators::Options accumulators;
  // Null keeps the server quiet.
  std::shared_ptr<spdlog::logger> log;
  security::Options security;
  // HOST:PORT or empty, as `listen` is.
  std::string health_listen;
  std::string metrics_listen;
  // How long a stopping server goes on taking calls, while balancers learn that it is stopping.
  absl::Duration drain_delay;
  // How long it then waits for them: within the 30 seconds that Kubernetes allows by default.
  absl::Duration drain_timeout = absl::Seconds(25);
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_OPTIONS_H_
