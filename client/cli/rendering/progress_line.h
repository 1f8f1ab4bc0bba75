// A line on a terminal that shows how far a long call has come, and leaves no trace.

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_PROGRESS_LINE_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_PROGRESS_LINE_H_

#include <ostream>

#include "absl/time/time.h"
#include "client/client_options.h"

namespace tensorreduce::cli {

class ProgressLine {
 public:
  // With a null `terminal` it shows nothing.
  ProgressLine(std::ostream* terminal, absl::Time start)
      : terminal_(terminal), start_(start), next_(start + absl::Milliseconds(500)) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  // Draws nothing in the first half second, and then at most ten times a second.
  void Update(const Progress& progress, absl::Time now);
  void Clear();

 private:
  std::ostream* terminal_;
  absl::Time start_;
  absl::Time next_;
  bool shown_ = false;
};

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_PROGRESS_LINE_H_
