// Brings a task's operands to the backend, for each piece of its input.
//
// One that is streamed comes before its input, and so is held whole. So is one whose elements lie
// in another order than the input's. Any other is read a piece at a time.

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_OPERAND_FEED_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_OPERAND_FEED_H_

#include <optional>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "kernels/jobs/pieces.h"
#include "kernels/operands/operands.h"
#include "server/engine/data/input.h"

namespace tensorreduce {

namespace v1 {
class Operands;
}  // namespace v1

class OperandFeed {
 public:
  // `field` is the message's path in its request. Even if one is wrong, the call is told of every
  // streamed buffer.
  static absl::StatusOr<OperandFeed> Open(const Inputs& inputs, const v1::Operands& message,
                                          std::string_view field, Call& call);

  // For ReduceOptions.
  const Operands& described() const { return described_; }
  // Labels whose number of groups is still to be found, or null. They may be read more than once.
  Input* UncountedLabels();
  void SetGroups(int64_t groups) { described_.groups = groups; }

  // What ReadStreamed holds from then on.
  MemoryNeed lasting() const;
  // What For holds until Finish. `shaped` are a job's operands.
  MemoryNeed NeedFor(const Operands& shaped, const Pieces& pieces) const;

  // Before any later buffer of the stream is read.
  absl::Status ReadStreamed(const Call& call);
  // They stay valid until the next call. The caller holds no lease.
  absl::StatusOr<Operands> For(const Operands& shaped, const Piece& piece, const Call& call);
  // Fails if a file changed meanwhile.
  absl::Status Finish();

  // For a contribution. The first must precede all reading; it makes ReadStreamed hash what it
  // reads.
  void StartDigests();
  absl::StatusOr<ByRole<absl::uint128>> FinishDigests();

 private:
  struct One {
    Input input;
    // These bytes of its source are in the backend's memory.
    ByteRange held = {0, 0};
    Buffer buffer = nullptr;
    int64_t capacity = 0;
    absl::uint128 digest = 0;
  };

  explicit OperandFeed(Backend& backend) : backend_(&backend) {}

  absl::Status Hold(One& one, ByteRange range, const Call& call);

  Backend* backend_;
  ByRole<std::optional<One>> operands_;
  Operands described_;
  bool digests_ = false;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_OPERAND_FEED_H_
