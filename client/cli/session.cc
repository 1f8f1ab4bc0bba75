#include "client/cli/session.h"

#include <algorithm>

#include "client/cli/rendering/text.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

ClientOptions ClientOptionsFor(const Command& command) {
  ClientOptions options;
  // With --wait-for, the time is that of the wait.
  if (command.timeout && !command.wait_for) {
    options.call_timeout = *command.timeout;
    options.connect_timeout = std::min(options.connect_timeout, options.call_timeout);
  }
  if (command.connections) options.connections = static_cast<int>(*command.connections);
  return options;
}

}  // namespace

absl::StatusOr<Client> Session::Connect() {
  if (!client_) {
    const ClientOptions options = ClientOptionsFor(command_);
    TR_ASSIGN_OR_RETURN(client_, command_.server.empty() ? embed_(command_.backend, options)
                                                         : Client::Connect(command_.server, options,
                                                                           command_.credentials));
  }
  return *client_;
}

CallOptions Session::Watched(OutputSink* sink, int64_t before, int64_t after) {
  if (!streams_.err_is_terminal) return {.sink = sink};
  const auto show = [this, before, after](Progress progress) {
    progress.sent_bytes += before;
    progress.total_send_bytes += before + after;
    progress_.Update(progress, absl::Now());
  };
  return {.progress = show, .sink = sink};
}

std::ostream& Session::out() {
  progress_.Clear();
  return streams_.out;
}

absl::Status Session::Flush() {
  return out().flush() ? absl::OkStatus() : absl::DataLossError("can't write to standard output");
}

void Session::Note(std::string_view message) {
  progress_.Clear();
  streams_.err << MessageLine(message);
}

}  // namespace tensorreduce::cli
