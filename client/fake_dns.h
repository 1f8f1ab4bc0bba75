// A name server on loopback, which gives every name the IPv4 addresses that a test chooses.

#ifndef TENSORREDUCE_CLIENT_FAKE_DNS_H_
#define TENSORREDUCE_CLIENT_FAKE_DNS_H_

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/check.h"

namespace tensorreduce {

class FakeDns {
 public:
  FakeDns() {
    sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof name;
    CHECK_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&name), size), 0);
    CHECK_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&name), &size), 0);
    address_ = "127.0.0.1:" + std::to_string(ntohs(name.sin_port));
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (pollfd watched = {socket_, POLLIN}; !stop.stop_requested();) {
        if (poll(&watched, 1, 20) > 0) Answer();
      }
    });
  }
  ~FakeDns() {
    thread_ = {};
    close(socket_);
  }

  const std::string& address() const { return address_; }
  std::vector<std::string> hosts() {
    const std::lock_guard lock(mutex_);
    return hosts_;
  }
  void set_hosts(std::vector<std::string> hosts) {
    const std::lock_guard lock(mutex_);
    hosts_ = std::move(hosts);
  }

 private:
  // RFC 1035: a header of 12 bytes, then the question's name, its type and its class.
  void Answer() {
    std::string packet(512, '\0');
    sockaddr_in from = {};
    socklen_t size = sizeof from;
    auto* const asker = reinterpret_cast<sockaddr*>(&from);
    CHECK_GT(recvfrom(socket_, packet.data(), packet.size(), 0, asker, &size), 12);
    packet.resize(packet.find('\0', 12) + 5);
    const bool wants_ipv4 = packet[packet.size() - 3] == 1;
    packet.replace(2, 10, "\x81\x80\0\1\0\0\0\0\0\0", 10);
    for (const std::string& host : wants_ipv4 ? hosts() : std::vector<std::string>()) {
      const in_addr_t ip = inet_addr(host.c_str());
      // The question's name again, type A, class IN, no time to live, and four bytes.
      packet.append("\xC0\x0C\0\1\0\1\0\0\0\0\0\4", 12)
          .append(reinterpret_cast<const char*>(&ip), 4);
      ++packet[7];
    }
    sendto(socket_, packet.data(), packet.size(), 0, asker, size);
  }

  const int socket_ = socket(AF_INET, SOCK_DGRAM, 0);
  std::string address_;
  std::mutex mutex_;
  std::vector<std::string> hosts_;
  std::jthread thread_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_FAKE_DNS_H_
