#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/jobs/merge_job.h"
#include "server/engine/handlers.h"
#include "server/engine/reply.h"
#include "server/engine/request.h"

namespace tensorreduce {
namespace {

constexpr int64_t kLeastStateBytes = 44;
// Above the size of any state without cells.
constexpr int64_t kSmallStateBytes = 4096;
// The total, and the next state as it came and decoded.
constexpr int kStatesHeld = 3;

}  // namespace

absl::StatusOr<v1::MergeResponse> HandleMerge(const Inputs& inputs, cpu::ThreadPool* pool,
                                              const v1::MergeRequest& request, Call& call) {
  std::optional<Reduction> reduction;
  if (request.has_reduction()) {
    TR_ASSIGN_OR_RETURN(reduction, ReadReduction(request.reduction()));
  }
  if (request.states().empty())
    return absl::InvalidArgumentError("states is empty; send at least one");
  std::vector<std::unique_ptr<Source>> states;
  int64_t largest = 0;
  for (int i = 0; i < request.states_size(); ++i) {
    TR_ASSIGN_OR_RETURN(states.emplace_back(),
                        inputs.Open(request.states(i), absl::StrFormat("states[%d]", i), call));
    const int64_t size = states.back()->size();
    // Now, or millions of empty ones would each take far more memory than their two bytes.
    if (size < kLeastStateBytes) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "states[%d] has %d bytes, too few for a state; send a reply's state unchanged", i, size));
    }
    largest = std::max(largest, size);
  }

  SpillRoom room(inputs.free_spill_bytes());
  MergeJob job(reduction, Wanted::From(request.return_state(), request.omit_output()),
               {pool, &room});
  const auto add = [&](Source& state) -> absl::Status {
    TR_ASSIGN_OR_RETURN(const absl::Cord bytes, Load(state, {0, state.size()}, call));
    TR_RETURN_IF_ERROR(job.Add(bytes));
    return CheckReply(call, inputs.limits(), HeldBytes(job.size(), Encoding::kData));
  };
  // An output is smaller than its cells, but a state without cells can describe any output.
  MemoryNeed need{.host = SaturatingBytes(largest, kStatesHeld)};
  size_t next = 0;
  if (states[0]->size() <= kSmallStateBytes) {
    TR_RETURN_IF_ERROR(add(*states[next++]));
    need += {.host = job.size().output_bytes};
  }
  TR_RETURN_IF_ERROR(call.Reserve(need));
  for (; next < states.size(); ++next) TR_RETURN_IF_ERROR(add(*states[next]));
  TR_ASSIGN_OR_RETURN(const Outcome outcome, std::move(job).Finish());
  return ResponseOf<v1::MergeResponse>(outcome, Encoding::kData);
}

}  // namespace tensorreduce
