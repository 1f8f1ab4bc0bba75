// A server that is stopped closes no connection and sends no error. Its clients must notice.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "client/client.h"
#include "client/client_testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/server_process.h"

namespace tensorreduce {
namespace {

// More than a stream's window, and too little to spread over several connections.
constexpr int64_t kUploadBytes = 24 << 20;

std::string SumZeros(const Client& client, int64_t count, const CallOptions& options = {}) {
  auto request = Parse<v1::ReduceRequest>(
      absl::StrCat("input { dtype: DATA_TYPE_UINT8 shape: ", count, " } reduction { op: OP_SUM }"));
  request.mutable_input()->set_data(std::string(count, '\0'));
  return client.Reduce(request, options).status().ToString();
}

std::string SumZerosWithReducectl(const std::string& address) {
  const std::string file = testing::TempDir() + "/zeros";
  std::ofstream(file + ".bin") << std::string(kUploadBytes, '\0');
  const std::string command = absl::StrCat("client/reducectl sum '", file, ".bin' --dtype uint8",
                                           " --server ", address, " 2>'", file, ".log'");
  EXPECT_NE(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  return (std::ostringstream() << std::ifstream(file + ".log").rdbuf()).str();
}

// A proxy on loopback. On each connection it holds up what the client sends after the first
// mebibyte, as the full buffers of a slow tunnel hold up a ping.
class SlowTunnel {
 public:
  SlowTunnel(const std::string& server, absl::Duration delay) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    CHECK_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
    CHECK_EQ(getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size), 0);
    CHECK_EQ(listen(listener_, 8), 0);
    address_ = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
    address.sin_port = htons(std::stoi(server.substr(server.rfind(':') + 1)));
    acceptor_ = std::jthread([this, address, delay] { Accept(address, delay); });
  }
  SlowTunnel(const SlowTunnel&) = delete;
  SlowTunnel& operator=(const SlowTunnel&) = delete;
  ~SlowTunnel() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    for (const int end : sockets_) shutdown(end, SHUT_RDWR);
    pumps_.clear();
    for (const int end : sockets_) close(end);
  }

  const std::string& address() const { return address_; }

 private:
  static void Pump(int from, int to, absl::Duration delay) {
    std::array<char, 1 << 16> block;
    int64_t passed = 0;
    for (ssize_t size = 0; (size = read(from, block.data(), block.size())) > 0;) {
      passed += size;
      if (passed > 1 << 20) absl::SleepFor(std::exchange(delay, absl::ZeroDuration()));
      send(to, block.data(), size, MSG_NOSIGNAL);
    }
    shutdown(to, SHUT_RDWR);
  }

  void Accept(const sockaddr_in& server, absl::Duration delay) {
    for (int near = 0; (near = accept(listener_, nullptr, nullptr)) >= 0;) {
      const int far = socket(AF_INET, SOCK_STREAM, 0);
      CHECK_EQ(connect(far, reinterpret_cast<const sockaddr*>(&server), sizeof server), 0);
      sockets_.insert(sockets_.end(), {near, far});
      pumps_.emplace_back(Pump, near, far, delay);
      pumps_.emplace_back(Pump, far, near, absl::ZeroDuration());
    }
  }

  const int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::vector<int> sockets_ = {listener_};
  std::string address_;
  std::vector<std::jthread> pumps_;
  std::jthread acceptor_;
};

TEST(SlowTunnel, AnUploadThatHoldsUpItsPingsStillSucceeds) {
  const auto server = ServerProcess::Start("server/reduced", {"--backend", "cpu"}).value();
  const SlowTunnel tunnel(server->address(), absl::Seconds(40));
  EXPECT_EQ(SumZeros(Client::Connect(tunnel.address()).value(), kUploadBytes), "OK");
}

TEST(StoppedServer, CallsOutlastAQuietServerButFailWithinAMinuteOfItsStop) {
  // There is memory for one upload, and the others wait behind it in silence.
  const auto server =
      ServerProcess::Start("server/reduced", {"--backend", "cpu", "--max-memory-bytes", "30MiB"})
          .value();
  const auto connect = [&] { return Client::Connect(server->address()).value(); };
  const Client idle = connect();
  const auto usage = [&](const char* flag) {
    return idle.GetServerInfo().value().usage().at(flag);
  };
  std::map<std::string, std::future<std::string>> calls;
  const auto start = [&](const char* name, auto call) {
    calls[name] = std::async(std::launch::async, call);
  };

  absl::Notification stopped;
  start("an upload that goes on after the stop", [&] {
    return SumZeros(connect(), kUploadBytes,
                    {.progress = [&](const Progress&) { stopped.WaitForNotification(); }});
  });
  EXPECT_TRUE(Eventually([&] { return usage("max-memory-bytes") > 0; }));
  start("a call that has sent everything", [&] { return SumZeros(connect(), kUploadBytes / 2); });
  start("an upload with a full window", [&] { return SumZeros(connect(), kUploadBytes); });
  start("reducectl", [&] { return SumZerosWithReducectl(server->address()); });
  // The question counts too.
  EXPECT_TRUE(Eventually([&] { return usage("max-calls") == 5; }));
  // Longer than a client waits for an answer to its ping.
  absl::SleepFor(absl::Seconds(42));
  EXPECT_EQ(usage("max-calls"), 5);

  server->Signal(SIGSTOP);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  stopped.Notify();
  start("a call on a connection that was idle", [&] {
    absl::SleepFor(absl::Seconds(1));
    return SumZeros(idle, 3);
  });
  for (const auto& [name, call] : calls)
    EXPECT_EQ(call.wait_until(deadline), std::future_status::ready) << name;
  EXPECT_EQ(server->Kill(), absl::OkStatus());
  for (auto& [name, call] : calls)
    EXPECT_THAT(call.get(), testing::HasSubstr("no answer in 5s")) << name;
}

}  // namespace
}  // namespace tensorreduce
