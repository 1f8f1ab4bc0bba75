// A gRPC stream for a thread that may block. gRPC's own threads only move messages in and out.

#ifndef TENSORREDUCE_SERVER_RPC_DUPLEX_H_
#define TENSORREDUCE_SERVER_RPC_DUPLEX_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/engine/admission.h"

namespace tensorreduce {

// It owns itself, as gRPC's reactors do, and keeps the call's ticket until gRPC is done with the
// reply. Waiting on the client for longer than `idle_timeout` is DEADLINE_EXCEEDED.
class Duplex final : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  Duplex(grpc::CallbackServerContext& context, Admission::Ticket ticket,
         absl::Duration idle_timeout)
      : context_(context), ticket_(std::move(ticket)), idle_timeout_(idle_timeout) {}

  Admission::Ticket& ticket() { return ticket_; }

  // From now on, messages are received before they are asked for, until about `bytes` are waiting.
  void ReadAhead(int64_t bytes);
  // The next message, or none once the client has half-closed.
  absl::StatusOr<std::optional<grpc::ByteBuffer>> Receive();
  // Returns once the message before this one is on its way.
  absl::Status Send(grpc::ByteBuffer message);
  // Ends the call. The object may be gone when this returns.
  void Close(const grpc::Status& status);

 private:
  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnDone() override { delete this; }

  void ReadIfRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Idle(std::string_view what) const;

  grpc::CallbackServerContext& context_;
  Admission::Ticket ticket_;
  const absl::Duration idle_timeout_;
  // gRPC's, while a read or a write is out.
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;

  absl::Mutex mutex_;
  std::deque<grpc::ByteBuffer> received_ ABSL_GUARDED_BY(mutex_);
  // How much more may be received. It can go below zero by one message.
  int64_t room_ ABSL_GUARDED_BY(mutex_) = 0;
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  // No more will be read.
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status write_status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_DUPLEX_H_
