#include "kernels/running/testing.h"

#include <deque>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "kernels/cpu/backend.h"
#include "kernels/jobs/order_job.h"
#include "kernels/state/state_format.h"

namespace tensorreduce::running {

absl::Cord StateOf(const Tensor& input, const Reduction& reduction, ReduceOptions options) {
  static Backend* const backend = CreateCpuBackend({.threads = 1}).release();
  options.omit_output = true;
  const auto lease = backend->Acquire();
  const ReduceJob job = ReduceJob::Create(input.view, reduction, options).value();
  const std::byte* const staged = lease->Stage(input.data).value();
  if (job.header().order) return *OrderJob(job).RunInto(*lease, staged, {}).value().state;
  return *job.Run(*lease, staged).value().state;
}

Addend AddendOf(const Tensor& input, const Reduction& reduction, double weight,
                const std::optional<Placement>& placement) {
  static absl::Mutex mutex;
  static std::deque<State> kept;
  const ReduceOptions options{.placement = placement};
  Addend addend = Addend::For(ReduceJob::Create(input.view, reduction, options).value(), weight);
  State state{.cells = HostBytes(addend.bytes())};
  if (addend.elements) {
    const int64_t begin = input.view.span_begin() * SizeOf(input.view.dtype());
    CopyCord(input.data.Subcord(begin, addend.bytes()), state.cells.data());
  } else {
    state = DecodeState(StateOf(input, reduction, options), "state").value();
  }
  const absl::MutexLock lock(mutex);
  addend.data = kept.emplace_back(std::move(state)).cells.data();
  addend.spills = &kept.back().spills;
  return addend;
}

}  // namespace tensorreduce::running
