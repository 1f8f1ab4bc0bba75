// What a command runs in: its server and its streams.

#ifndef TENSORREDUCE_CLIENT_CLI_SESSION_H_
#define TENSORREDUCE_CLIENT_CLI_SESSION_H_

#include <functional>
#include <optional>
#include <ostream>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "client/cli/command.h"
#include "client/cli/lender.h"
#include "client/cli/rendering/progress_line.h"
#include "client/client.h"

namespace tensorreduce::cli {

struct Streams {
  std::ostream& out;
  std::ostream& err;
  bool err_is_terminal = false;
  bool out_is_terminal = false;
};

// Starts a server in this process, which must outlive the session. `backend` is that of --backend.
using Embedder =
    std::function<absl::StatusOr<Client>(std::string_view backend, const ClientOptions& options)>;

class Session {
 public:
  Session(const Command& command, const Streams& streams, Embedder embed, Lender* lender)
      : command_(command),
        streams_(streams),
        embed_(std::move(embed)),
        lender_(command.server.empty() ? lender : nullptr),
        progress_(streams.err_is_terminal ? &streams.err : nullptr, absl::Now()) {}

  // Of --server, or else of an embedded server, which starts on first use so that a bad file is
  // reported without waiting for a GPU.
  absl::StatusOr<Client> Connect();

  // Options under which a call shows its progress. Where it is one of several, `before` and `after`
  // are the bytes of the others.
  CallOptions Watched(OutputSink* sink = nullptr, int64_t before = 0, int64_t after = 0);

  // Lets an embedded server read the tensor more than once, until TakeBack follows its call.
  void Lend(v1::Tensor& tensor) {
    if (lender_ != nullptr) lender_->Lend(tensor);
  }
  absl::Status TakeBack() { return lender_ != nullptr ? lender_->TakeBack() : absl::OkStatus(); }

  bool out_is_terminal() const { return streams_.out_is_terminal; }
  // Standard output, once the progress line is out of the way.
  std::ostream& out();
  // Fails if anything that was printed got lost.
  absl::Status Flush();
  // A line on stderr.
  void Note(std::string_view message);

 private:
  const Command& command_;
  Streams streams_;
  Embedder embed_;
  Lender* lender_;
  ProgressLine progress_;
  std::optional<Client> client_;
};

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_SESSION_H_
