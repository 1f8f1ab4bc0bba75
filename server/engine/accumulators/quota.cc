#include "server/engine/accumulators/quota.h"

#include "absl/strings/str_format.h"
#include "proto/error_reason.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

absl::Status Quota::Share::Check(int64_t bytes) const {
  const absl::MutexLock lock(quota_.mutex_);
  return CheckLocked(bytes);
}

absl::Status Quota::Share::Resize(int64_t bytes) {
  const absl::MutexLock lock(quota_.mutex_);
  TR_RETURN_IF_ERROR(CheckLocked(bytes));
  Set(bytes);
  return absl::OkStatus();
}

void Quota::Share::Force(int64_t bytes) {
  const absl::MutexLock lock(quota_.mutex_);
  Set(bytes);
}

absl::Status Quota::Share::CheckLocked(int64_t bytes) const {
  const int64_t more = bytes - bytes_;
  if (more <= 0 || more <= quota_.limit_ - quota_.used_) return absl::OkStatus();
  return OverLimit(
      absl::ResourceExhaustedError(absl::StrFormat(
          "this needs %d more bytes, and accumulators hold %d of the %d that --%s allows, their "
          "previous generations included; delete some, or raise the limit",
          more, quota_.used_, quota_.limit_, quota_.flag_)),
      quota_.flag_);
}

void Quota::Share::Set(int64_t bytes) {
  quota_.used_ += bytes - bytes_;
  bytes_ = bytes;
}

int64_t Quota::used() const {
  const absl::MutexLock lock(mutex_);
  return used_;
}

}  // namespace tensorreduce::accumulators
