// The settings of a Client, and of one of its calls.
//
//   client.Scan(request, {.progress = [](const Progress& p) { Draw(p); }, .sink = &npy_writer});

#ifndef TENSORREDUCE_CLIENT_CLIENT_OPTIONS_H_
#define TENSORREDUCE_CLIENT_CLIENT_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"

namespace tensorreduce {
namespace v1 {
class Tensor;
}  // namespace v1

struct ClientOptions {
  // How long a call waits for a server that neither accepts nor refuses the connection.
  absl::Duration connect_timeout = absl::Seconds(5);
  // How long a call may take once connected, with all its attempts.
  absl::Duration call_timeout = absl::InfiniteDuration();

  // The most connections that one call uses. The last bits of a float result may depend on it and
  // on `min_part_bytes`, but never on timing.
  int connections = 4;

  // How often a call is tried in all, other than Contribute and ResetAccumulator. Beyond that, a
  // stateless call may move at once to another replica, three times.
  int max_attempts = 4;
  // How long after their first failure those two keep trying. Zero means one attempt.
  absl::Duration retry_budget = absl::Minutes(1);
  // The pause before the second attempt. It doubles up to 32 times this, and is jittered.
  absl::Duration retry_pause = absl::Milliseconds(50);

  // A call is streamed if its request, or the reply that is expected, is larger.
  int64_t max_unary_bytes = int64_t{2} << 20;
  // The size of a stream's chunks; at most 4 MiB are used.
  int64_t chunk_bytes = int64_t{1} << 20;
  // Each connection of a call gets about this much input, or more.
  int64_t min_part_bytes = int64_t{16} << 20;
};

// How a client knows its server, and proves who it is. An empty string is a setting left out.
// The files are read again when they change. While they are unreadable or don't fit together, as
// in the middle of a rotation, their last good contents are used.
struct Credentials {
  // Any of the four settings below implies it.
  bool tls = false;
  // PEM certificates to trust, in place of the system's roots.
  std::string ca_file = "";
  // For mutual TLS: a PEM certificate chain, and its unencrypted key.
  std::string cert_file = "";
  std::string key_file = "";
  // The name that the server's certificate must have, in place of the address's host.
  std::string server_name = "";

  // A bearer token, or a file whose first token is used.
  std::string token = "";
  std::string token_file = "";
  // Without TLS a token goes only to loopback, unless this says that something else, such as a
  // service mesh, encrypts the connection.
  bool allow_plaintext_token = false;
};

// Counts the bytes of tensors and states. A repeated attempt takes back what the failed one moved.
struct Progress {
  int64_t sent_bytes = 0;
  int64_t total_send_bytes = 0;
  int64_t received_bytes = 0;
  // Of the reply's buffers that have begun to arrive, so it may grow.
  int64_t total_receive_bytes = 0;
};

// Takes a reply's tensors as they arrive, so that neither side holds them whole. States and second
// outputs stay in the reply. What a sink was given counts only if the call, and in a batch the
// task, then succeeds. An error from either method ends the call with that error.
//
// `index` is a position in a batch's `results` or an accumulator's `tensors`, and otherwise 0. The
// bytes of different tensors may alternate. Calls come one at a time, on the caller's thread. A
// sink is given each byte once, even if the call is repeated.
class OutputSink {
 public:
  virtual ~OutputSink() = default;

  // Comes once for each tensor, even an empty one. `tensor` has the view and `streamed_bytes`.
  virtual absl::Status Begin(int index, const v1::Tensor& tensor) = 0;
  // The tensor's next bytes, which may end within an element.
  virtual absl::Status Append(int index, const absl::Cord& bytes) = 0;
};

struct CallOptions {
  // Called after each chunk and when a reply is complete: one call at a time, from any thread, and
  // never after the method returns. It should be quick.
  std::function<void(const Progress&)> progress = nullptr;
  // If set, gets the reply's tensors as bytes, and the reply gives `streamed_bytes` for them.
  OutputSink* sink = nullptr;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_CLIENT_OPTIONS_H_
