#include "client/cli/rendering/progress_line.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/cli/rendering/text.h"

namespace tensorreduce::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
// With less to move, the time goes into the server's work, of which the bytes say nothing.
constexpr int64_t kLeastBytes = 1 << 20;

}  // namespace

void ProgressLine::Update(const Progress& progress, absl::Time now) {
  const int64_t total = progress.total_send_bytes + progress.total_receive_bytes;
  if (terminal_ == nullptr || now < next_ || total < kLeastBytes) return;
  next_ = now + absl::Milliseconds(100);
  shown_ = true;

  constexpr int kCells = 20;
  const int64_t done = progress.sent_bytes + progress.received_bytes;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  const double rate = static_cast<double>(done) / absl::ToDoubleSeconds(now - start_);
  *terminal_ << absl::StrFormat("%s[%-*s] %3d%%  %s of %s, %s/s", kEraseLine, kCells,
                                std::string(static_cast<size_t>(share * kCells), '#'),
                                static_cast<int>(share * 100), FormatBytes(done),
                                FormatBytes(total), FormatBytes(static_cast<int64_t>(rate)))
             << std::flush;
}

void ProgressLine::Clear() {
  if (std::exchange(shown_, false)) *terminal_ << kEraseLine << std::flush;
}

}  // namespace tensorreduce::cli
