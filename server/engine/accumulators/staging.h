// Receives all of a contribution's tensors, so that it can be committed in one step.
//
//   TR_ASSIGN_OR_RETURN(Staging staging, Staging::Open(request, accumulator, inputs, call));
//   TR_RETURN_IF_ERROR(call.Reserve(staging.need()));
//   TR_RETURN_IF_ERROR(staging.Read(room, pool, call));
//   accumulator.Commit(staging.contribution(), still_wanted);

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STAGING_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/reduction.h"
#include "kernels/runtime/memory_need.h"
#include "server/engine/accumulators/accumulator.h"
#include "server/engine/call.h"
#include "server/engine/data/feed.h"
#include "server/engine/data/input.h"
#include "server/engine/data/operand_feed.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {

class Staging {
 public:
  // Validates the parts and the weight, and reads nothing. Even if a part is wrong, the call is
  // told of every streamed buffer.
  static absl::StatusOr<Staging> Open(const v1::ContributeRequest& request,
                                      Accumulator& accumulator, const Inputs& inputs, Call& call);

  // Its data, file, digest and flaw are set by Read, and the data then lasts as long as this and
  // `room`.
  const Contribution& contribution() const { return contribution_; }
  // With room_bytes().
  MemoryNeed need() const;
  int64_t room_bytes() const { return room_bytes_; }

  absl::Status Read(std::byte* room, cpu::ThreadPool& pool, Call& call);

 private:
  struct Probe {
    Reduction reduction;
    StateHeader header;
    Operands operands;
  };

  // It is staged in one of three ways: reduced to cells on the backend, as it is, or unpacked into
  // row-major order for a file or for clipping.
  struct Part {
    std::string key;
    std::string field;
    // On the heap, as the feed refers to it.
    std::unique_ptr<Input> input;
    std::unique_ptr<OperandFeed> operands;
    std::optional<Placement> placement;
    std::vector<Probe> probes;
    // Its share of the contribution's parts.
    absl::Span<Contribution::Part> targets;
    // Where it goes in the room and in the file.
    int64_t in_room = 0;
    int64_t in_file = 0;

    // Runs the reductions and then the probes, if it is reduced to cells.
    std::optional<Feed> feed;
    std::vector<std::shared_ptr<State>> cells;
    // As it arrives, if it is unpacked.
    running::Addend packed;
    // Of its elements, for clipping. No float64 could hold every such sum.
    long double squares = 0;
    absl::uint128 digest = 0;
  };

  explicit Staging(Accumulator& accumulator)
      : accumulator_(&accumulator), rules_(&accumulator.rules()) {}

  absl::Status OpenParts(const v1::ContributeRequest& request, const Inputs& inputs, Call& call);
  absl::Status Arrange(const v1::ContributeRequest& request, Backend& backend);
  absl::Status Plan(Part& part, bool beside_floats, std::optional<double> weight, Backend& backend);

  absl::Status Reduce(Part& part, Call& call);
  absl::Status Copy(Part& part, std::byte* room, cpu::ThreadPool& pool, Call& call);
  absl::Status Unpack(Part& part, std::byte* room, Call& call);
  void RunProbes(const Part& part, const View& view, const std::byte* data, cpu::ThreadPool& pool);
  // For the outcome of writing to the file. An accumulator that has cells can do without it.
  absl::Status Written(const absl::Status& status);
  void Clip(std::byte* room);

  Accumulator* accumulator_;
  const Rules* rules_;
  // On the heap, as the jobs refer to it.
  std::unique_ptr<SpillRoom> spill_room_;
  Contribution contribution_;
  // In the order of the request, which is that of a stream.
  std::vector<Part> parts_;
  std::vector<Part*> by_key_;
  bool wants_file_ = false;
  bool unpacks_ = false;
  int64_t room_bytes_ = 0;
  // For the cells of all parts, and for reading any one part.
  MemoryNeed lasting_;
  MemoryNeed passing_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STAGING_H_
