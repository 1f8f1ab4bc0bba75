// Brings all of a contribution's tensors into host memory, so that it can be committed in one step.
//
//   TR_ASSIGN_OR_RETURN(Staging staging, Staging::Open(request, rules, inputs, call));
//   TR_RETURN_IF_ERROR(call.Reserve(staging.need()));
//   TR_RETURN_IF_ERROR(staging.Read(room, pool, call));
//   accumulator.Commit(staging.contribution(), still_wanted);

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STAGING_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/reduction.h"
#include "kernels/runtime/memory_need.h"
#include "server/engine/accumulators/generation.h"
#include "server/engine/call.h"
#include "server/engine/data/feed.h"
#include "server/engine/data/input.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {

class Staging {
 public:
  // What the accumulator was created with.
  struct Rules {
    Reduction reduction;
    bool allow_non_finite = false;
  };

  // Validates the parts and the weight, and reads nothing. Even if a part is wrong, the call is
  // told of every streamed buffer.
  static absl::StatusOr<Staging> Open(const v1::ContributeRequest& request, const Rules& rules,
                                      const Inputs& inputs, Call& call);

  // Its data, digest and flaw are set by Read, and the data then lasts as long as this and `room`.
  const Contribution& contribution() const { return contribution_; }
  // With room_bytes().
  MemoryNeed need() const;
  int64_t room_bytes() const { return room_bytes_; }

  absl::Status Read(std::byte* room, cpu::ThreadPool& pool, Call& call);

 private:
  struct Part {
    // On the heap, as the feed refers to it.
    std::unique_ptr<Input> input;
    Placement placement;
    // Its place in the contribution.
    size_t position = 0;
    // Looks for NaNs and infinities, unless it may hold any.
    std::optional<ReduceJob> probe;
    // What reduces it on the backend and runs the probe, unless its elements are staged as they
    // are.
    std::optional<Feed> feed;
    std::shared_ptr<State> reduced;
  };

  Staging() = default;

  absl::Status Add(const v1::ContributeRequest& request, int index, const Rules& rules,
                   const Inputs& inputs, Call& call);
  // These two set the addend's data, and return the probe's result, or zero with no probe.
  static absl::StatusOr<Scalar> Reduce(Part& part, running::Addend& addend, Call& call);
  absl::StatusOr<Scalar> Copy(const Part& part, running::Addend& addend, std::byte* room,
                              cpu::ThreadPool& pool, Call& call) const;

  // On the heap, as the jobs refer to it.
  std::unique_ptr<SpillRoom> spill_room_;
  Contribution contribution_;
  // In the order of the request, which is that of a stream.
  std::vector<Part> parts_;
  int64_t room_bytes_ = 0;
  // For the reduced parts, and for reading any one part.
  MemoryNeed kept_;
  MemoryNeed passing_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STAGING_H_
