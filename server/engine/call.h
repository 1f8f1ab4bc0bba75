// What a handler knows of its call, whichever way that came. This class is a unary call; a Stream
// call overrides it. One thread uses it.
//
// A handler validates, opens its inputs in the order in which a stream sends them, reserves its
// memory, reads, and calls EndOfInput before it changes anything.

#ifndef TENSORREDUCE_SERVER_ENGINE_CALL_H_
#define TENSORREDUCE_SERVER_ENGINE_CALL_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/runtime/memory_need.h"
#include "server/engine/admission.h"

namespace tensorreduce {

namespace v1 {
class Tensor;
}  // namespace v1

class Call {
 public:
  // `waited_seconds` passed between the call's arrival and its handler's start.
  explicit Call(Admission::Ticket& ticket, double waited_seconds = 0)
      : ticket_(ticket), waited_seconds_(waited_seconds) {}
  virtual ~Call() = default;

  // An error once the call is cancelled, past its deadline or broken.
  virtual absl::Status Check() const { return absl::OkStatus(); }
  // The same for a call that waits for other callers, and so must not hold up a server that stops.
  absl::Status CheckWhileIdle() const;
  // Waits for memory, which the call keeps until its reply is sent. At most once.
  virtual absl::Status Reserve(MemoryNeed need);
  // For a handler that has freed all it reserved, and may then reserve again.
  void Release() { ticket_.Release(); }
  // For a thread and for memory.
  double waited_seconds() const { return waited_seconds_; }

  // The reply goes in chunks, and so may have any size.
  virtual bool streamed() const { return false; }
  // Announces the next buffer of the stream, and returns its position there.
  virtual absl::StatusOr<int64_t> Expect(int64_t bytes, std::string_view field);
  // Bytes of announced buffers. Positions only go forward; what they pass over is dropped.
  virtual absl::StatusOr<absl::Cord> Read(int64_t position, int64_t bytes);
  // OK once every announced byte has come, and the client has half-closed with no more.
  virtual absl::Status EndOfInput() { return Check(); }

  // The announced bytes that have yet to come, and 1 for the half-close. Any thread may ask.
  virtual int64_t bytes_left() const { return 0; }
  // Waits for all of them, and keeps them for Read, if they are few enough for the client to send
  // unasked. The call's window then pays for their memory.
  virtual absl::Status ReceiveIfSmall() { return absl::OkStatus(); }

  // The client reads while it writes, so output may be sent as it is made.
  virtual bool eager() const { return false; }
  // Sends the next bytes of the reply's tensor number `index`, which has `streamed_bytes`.
  virtual absl::Status Send(int index, const v1::Tensor& tensor, const absl::Cord& bytes);

 private:
  Admission::Ticket& ticket_;
  double waited_seconds_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_CALL_H_
