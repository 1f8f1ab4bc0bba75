#include "server/engine/admission.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/str_format.h"
#include "proto/error_reason.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

constexpr absl::Duration kCheckInterval = absl::Milliseconds(20);

absl::Status CheckNeed(int64_t bytes, int64_t limit, std::string_view kind, std::string_view flag) {
  if (bytes <= limit) return absl::OkStatus();
  return OverLimit(
      absl::ResourceExhaustedError(absl::StrFormat(
          "the call needs %d bytes of %s, for its state and for what it must buffer or hold; the "
          "server's limit is %d (--%s)",
          bytes, kind, limit, flag)),
      flag);
}

absl::Status Stopping() {
  return WithReason(absl::UnavailableError("the server is stopping"), v1::ERROR_REASON_STOPPING);
}

}  // namespace

Admission::Ticket::~Ticket() {
  if (admission_ == nullptr) return;
  Release();
  const absl::MutexLock lock(admission_->mutex_);
  Usage& usage = admission_->usage_;
  --usage.calls;
  usage.request_bytes -= request_bytes_;
  usage.window_bytes -= window_bytes_;
}

void Admission::Ticket::Release() {
  if (!claim_) return;
  const absl::MutexLock lock(admission_->mutex_);
  Usage& usage = admission_->usage_;
  if (const Claim& claim = **claim_; claim.granted) {
    usage.memory.host -= claim.need.host;
    usage.memory.backend -= claim.need.backend;
  }
  admission_->claims_.erase(*claim_);
  claim_.reset();
  admission_->Grant();
}

absl::Status Admission::Ticket::Reserve(MemoryNeed need, absl::FunctionRef<absl::Status()> check) {
  if (claim_) return absl::InternalError("the call has already reserved its memory");
  const Limits& limits = admission_->limits_;
  if (limits.max_device_bytes == 0) need = {MemoryNeed::Add(need.host, need.backend), 0};
  TR_RETURN_IF_ERROR(CheckNeed(need.host, limits.max_memory_bytes, "memory", "max-memory-bytes"));
  TR_RETURN_IF_ERROR(
      CheckNeed(need.backend, limits.max_device_bytes, "GPU memory", "max-device-bytes"));
  if (IsSmall(need)) return absl::OkStatus();

  absl::Mutex& mutex = admission_->mutex_;
  {
    const absl::MutexLock lock(mutex);
    claim_ = admission_->claims_.insert(admission_->claims_.end(), {need});
    admission_->Grant();
  }
  const absl::Condition granted(&(*claim_)->granted);
  while (true) {
    const bool done = mutex.LockWhenWithTimeout(granted, kCheckInterval);
    mutex.unlock();
    if (done) return absl::OkStatus();
    TR_RETURN_IF_ERROR(check());
  }
}

absl::Status Admission::Ticket::CheckOpen() const {
  const absl::MutexLock lock(admission_->mutex_);
  return admission_->closed_ ? Stopping() : absl::OkStatus();
}

absl::Status Admission::Ticket::AddRequest(int64_t bytes) {
  if (bytes <= kSmallCallBytes) return absl::OkStatus();
  const absl::MutexLock lock(admission_->mutex_);
  int64_t& held = admission_->usage_.request_bytes;
  if (const int64_t limit = admission_->limits_.max_request_bytes;
      held > 0 && held + bytes > limit) {
    return Overloaded(
        absl::StrFormat("it holds %d bytes of requests, of %d (--max-request-bytes)", held, limit));
  }
  held += bytes;
  request_bytes_ += bytes;
  return absl::OkStatus();
}

absl::Status Admission::Ticket::GrowWindow(int64_t bytes) {
  if (bytes <= std::max(kSmallCallBytes, window_bytes_)) return absl::OkStatus();
  const absl::MutexLock lock(admission_->mutex_);
  int64_t& held = admission_->usage_.window_bytes;
  const int64_t others = held - window_bytes_;
  if (const int64_t limit = admission_->limits_.max_window_bytes;
      others > 0 && others + bytes > limit) {
    return Overloaded(absl::StrFormat(
        "its open streams may send %d bytes ahead, of %d (--max-window-bytes)", others, limit));
  }
  held = others + bytes;
  window_bytes_ = bytes;
  return absl::OkStatus();
}

bool Admission::IsSmall(MemoryNeed need) {
  return MemoryNeed::Add(need.host, need.backend) <= kSmallCallBytes;
}

absl::StatusOr<Admission::Ticket> Admission::Enter(int64_t request_bytes) {
  {
    const absl::MutexLock lock(mutex_);
    if (closed_) return Stopping();
    if (usage_.calls >= limits_.max_calls) {
      return Overloaded(absl::StrFormat("it has %d calls in hand (--max-calls)", usage_.calls));
    }
    ++usage_.calls;
  }
  Ticket ticket(*this);
  TR_RETURN_IF_ERROR(ticket.AddRequest(request_bytes));
  return ticket;
}

bool Admission::Close(absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  closed_ = true;
  const auto idle = [this] { return usage_.calls == 0; };
  return mutex_.AwaitWithTimeout(absl::Condition(&idle), timeout);
}

Admission::Usage Admission::usage() const {
  const absl::MutexLock lock(mutex_);
  return usage_;
}

bool Admission::Fits(MemoryNeed need) const {
  return need.host <= limits_.max_memory_bytes && need.backend <= limits_.max_device_bytes;
}

// A claim may overtake those that wait, but only with memory that none of them will need once the
// claims before them have gone. So small calls pass a huge one, and the huge one is never starved.
void Admission::Grant() {
  std::optional<MemoryNeed> largest_waiting;
  MemoryNeed overtaking;
  bool behind_a_waiter = false;
  for (const Claim& claim : claims_) {
    behind_a_waiter = behind_a_waiter || !claim.granted;
    if (behind_a_waiter && claim.granted) overtaking += claim.need;
  }
  for (Claim& claim : claims_) {
    if (claim.granted) continue;
    if (Fits(usage_.memory + claim.need) &&
        (!largest_waiting || Fits(*largest_waiting + overtaking + claim.need))) {
      claim.granted = true;
      usage_.memory += claim.need;
      if (largest_waiting) overtaking += claim.need;
    } else {
      largest_waiting = largest_waiting.value_or(MemoryNeed{}) | claim.need;
    }
  }
}

}  // namespace tensorreduce
