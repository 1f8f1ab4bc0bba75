// The calls on accumulators. They block, and are thread-safe.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_HANDLERS_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_HANDLERS_H_

#include "absl/status/statusor.h"
#include "server/engine/accumulators/registry.h"
#include "server/engine/call.h"
#include "server/engine/data/input.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {

class Handlers {
 public:
  // Both must outlive this.
  Handlers(Registry& registry, const Inputs& inputs) : registry_(registry), inputs_(inputs) {}

  absl::StatusOr<v1::Accumulator> Create(const v1::CreateAccumulatorRequest& request,
                                         Call& call) const;
  absl::StatusOr<v1::Accumulator> Get(const v1::GetAccumulatorRequest& request, Call& call) const;
  absl::StatusOr<v1::ListAccumulatorsResponse> List(const v1::ListAccumulatorsRequest& request,
                                                    Call& call) const;
  absl::StatusOr<google::protobuf::Empty> Delete(const v1::DeleteAccumulatorRequest& request,
                                                 Call& call) const;
  absl::StatusOr<v1::ContributeResponse> Contribute(const v1::ContributeRequest& request,
                                                    Call& call) const;
  absl::StatusOr<v1::ResetAccumulatorResponse> Reset(const v1::ResetAccumulatorRequest& request,
                                                     Call& call) const;

 private:
  absl::StatusOr<Registry::Handle> Find(std::string_view name) const;
  absl::StatusOr<Registry::Handle> FindToChange(std::string_view name) const;
  absl::StatusOr<Receipt> StageAndCommit(const v1::ContributeRequest& request,
                                         Accumulator& accumulator, Call& call) const;
  // Waits for what the request asks, and returns the token of the generation to read.
  template <typename Request>
  absl::StatusOr<std::string> AwaitGeneration(const Request& request,
                                              const Accumulator& accumulator, Call& call) const;
  absl::Status MakeRoomFor(const Snapshot& outline, const Rules& rules, Asked asked,
                           Call& call) const;

  Registry& registry_;
  const Inputs& inputs_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_HANDLERS_H_
