#include "server/engine/call.h"

#include "absl/strings/str_cat.h"
#include "server/engine/stopwatch.h"

namespace tensorreduce {

absl::Status Call::CheckWhileIdle() const {
  absl::Status status = Check();
  return status.ok() ? ticket_.CheckOpen() : status;
}

absl::Status Call::Reserve(MemoryNeed need) {
  Stopwatch stopwatch;
  absl::Status status = ticket_.Reserve(need, [this] { return Check(); });
  waited_seconds_ += stopwatch.Lap();
  return status;
}

absl::StatusOr<int64_t> Call::Expect(int64_t, std::string_view field) {
  return absl::InvalidArgumentError(absl::StrCat(
      field, " is set, but only a Stream call has chunks; use Stream, or send `data`"));
}

absl::StatusOr<absl::Cord> Call::Read(int64_t, int64_t) {
  return absl::InternalError("a unary call has no chunks to read");
}

absl::Status Call::Send(int, const v1::Tensor&, const absl::Cord&) {
  return absl::InternalError("a unary call can't send chunks");
}

}  // namespace tensorreduce
