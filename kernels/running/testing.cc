#include "kernels/running/testing.h"

#include <deque>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "kernels/cpu/backend.h"
#include "kernels/state_format.h"

namespace tensorreduce::running {

absl::Cord StateOf(const Tensor& input, const Reduction& reduction, ReduceOptions options) {
  static Backend* const backend = CreateCpuBackend({.threads = 1}).release();
  options.omit_output = true;
  const auto lease = backend->Acquire();
  const ReduceJob job = ReduceJob::Create(input.view, reduction, options).value();
  return *job.Run(*lease, lease->Stage(input.data).value()).value().state;
}

Addend AddendOf(const Tensor& input, const Reduction& reduction, double weight,
                const std::optional<Placement>& placement) {
  static absl::Mutex mutex;
  static std::deque<HostBytes> kept;
  State state = DecodeState(StateOf(input, reduction, {.placement = placement}), "state").value();
  Addend addend = Addend::For(state.header, input.view, weight);
  if (addend.raw) {
    state.cells = HostBytes(addend.bytes());
    CopyCord(input.data.Subcord(input.view.offset() * SizeOf(input.view.dtype()), addend.bytes()),
             state.cells.data());
  }
  const absl::MutexLock lock(mutex);
  addend.data = kept.emplace_back(std::move(state.cells)).data();
  return addend;
}

}  // namespace tensorreduce::running
