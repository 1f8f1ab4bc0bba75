#include "server/rpc/duplex.h"

#include "absl/strings/str_cat.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// An empty message takes room too.
int64_t RoomFor(const grpc::ByteBuffer& message) {
  return static_cast<int64_t>(message.Length()) + 4096;
}

absl::Status Gone() { return absl::CancelledError("the client has gone"); }

}  // namespace

void Duplex::ReadAhead(int64_t bytes) {
  const absl::MutexLock lock(mutex_);
  room_ += bytes;
  ReadIfRoom();
}

void Duplex::ReadIfRoom() {
  if (reading_ || ended_ || room_ <= 0) return;
  reading_ = true;
  StartRead(&incoming_);
}

void Duplex::OnReadDone(bool ok) {
  const absl::MutexLock lock(mutex_);
  reading_ = false;
  if (!ok) {
    ended_ = true;
    return;
  }
  room_ -= RoomFor(incoming_);
  received_.emplace_back().Swap(&incoming_);
  ReadIfRoom();
}

absl::StatusOr<std::optional<grpc::ByteBuffer>> Duplex::Receive() {
  const absl::MutexLock lock(mutex_);
  if (received_.empty() && !reading_ && !ended_) {
    reading_ = true;
    StartRead(&incoming_);
  }
  const auto ready = [this] { return !received_.empty() || ended_; };
  if (!mutex_.AwaitWithTimeout(absl::Condition(&ready), idle_timeout_)) return Idle("sent");
  if (context_.IsCancelled()) return Gone();
  if (received_.empty()) return std::nullopt;
  std::optional<grpc::ByteBuffer> message(std::in_place);
  message->Swap(&received_.front());
  received_.pop_front();
  room_ += RoomFor(*message);
  ReadIfRoom();
  return message;
}

absl::Status Duplex::Send(grpc::ByteBuffer message) {
  const absl::MutexLock lock(mutex_);
  TR_RETURN_IF_ERROR(AwaitWrite());
  outgoing_.Swap(&message);
  writing_ = true;
  StartWrite(&outgoing_);
  return absl::OkStatus();
}

void Duplex::OnWriteDone(bool ok) {
  const absl::MutexLock lock(mutex_);
  writing_ = false;
  outgoing_.Clear();
  if (!ok) write_status_.Update(Gone());
}

absl::Status Duplex::AwaitWrite() {
  const auto done = [this] { return !writing_; };
  if (write_status_.ok() && !mutex_.AwaitWithTimeout(absl::Condition(&done), idle_timeout_))
    write_status_ = Idle("read");
  return write_status_;
}

void Duplex::Close(const grpc::Status& status) {
  bool stuck = false;
  {
    const absl::MutexLock lock(mutex_);
    ended_ = true;
    stuck = !AwaitWrite().ok();
  }
  // A status would wait behind the message that the client isn't reading.
  if (stuck) context_.TryCancel();
  Finish(status);
}

absl::Status Duplex::Idle(std::string_view what) const {
  return absl::DeadlineExceededError(absl::StrCat("the client ", what, " nothing for ",
                                                  absl::FormatDuration(idle_timeout_),
                                                  " (--idle-timeout)"));
}

}  // namespace tensorreduce
