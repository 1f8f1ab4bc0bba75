#include "client/cli/rendering/explain.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/rendering/text.h"

namespace tensorreduce::cli {

void Explain(const Command& command, const Input& input, const v1::Execution& execution,
             absl::Duration elapsed, Session& session) {
  const std::string times = absl::StrFormat(
      "queue %.3f ms, transfer %.3f ms, compute %.3f ms", execution.queue_seconds() * 1e3,
      execution.transfer_seconds() * 1e3, execution.compute_seconds() * 1e3);
  if (command.verbose) {
    session.Note(
        absl::StrCat("backend ", execution.backend(), "; plan ", execution.plan(), "; ", times));
  }
  if (!command.explain) return;

  const View& view = *input.view;
  const int64_t bytes = SpanBytes(view);
  const double seconds = absl::ToDoubleSeconds(elapsed);
  const bool embedded = command.server.empty();
  const char* path = command.files.empty() ? "on the server" : embedded ? "read" : "sent";
  session.Note(absl::StrFormat("input    %s: %s %s, strides %s, %s %s",
                               input.name.empty() ? SourceName(command) : input.name,
                               Name(view.dtype()), ShapeToString(view.shape()),
                               ShapeToString(view.strides()), FormatBytes(bytes), path));
  session.Note(absl::StrCat("backend  ", execution.backend(),
                            embedded ? " in this process" : " at ", command.server));
  session.Note(absl::StrCat("plan     ", execution.plan()));
  session.Note(absl::StrCat("server   ", times));
  session.Note(
      absl::StrFormat("call     %.3f ms, %.3g GB/s", seconds * 1e3, bytes / seconds / 1e9));
}

}  // namespace tensorreduce::cli
