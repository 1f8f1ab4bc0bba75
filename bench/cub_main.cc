// cub --cases FILE.tsv: CUB as a peer, timed and checked as our kernels are.

#include <algorithm>
#include <limits>

#include "bench/cub_calls.h"
#include "bench/cuda_status.h"
#include "bench/oracle.h"
#include "bench/program.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

// CUB carries float sums in float32 throughout, so its check only shows that it did the work.
constexpr double kToleranceScale = 512;

bool Applies(const Case& spec) {
  const View& view = spec.view;
  const bool trailing = spec.dims.empty() || spec.dims[0] + std::ssize(spec.dims) == view.rank();
  const std::optional<CubAlgorithm> algorithm = FindCubAlgorithm(spec.op, spec.scan, view.dtype());
  return trailing && view.strides() == View::Dense(view.dtype(), view.shape()).strides() &&
         view.size() <= std::numeric_limits<int>::max() && spec.pre == Function::kNone &&
         (!spec.scan || view.rank() == 1) && algorithm &&
         (!algorithm->one_row_only || OutputCount(spec) == 1);
}

absl::StatusOr<Call> CubCall(const Case& spec, Backend& backend, Lease& /*lease*/) {
  const std::optional<CubAlgorithm> algorithm =
      FindCubAlgorithm(spec.op, spec.scan, spec.view.dtype());
  if (!algorithm) return absl::UnimplementedError("no CUB algorithm is built for this case");
  const int count = spec.scan ? 1 : static_cast<int>(OutputCount(spec));
  const int length = static_cast<int>(spec.view.size() / count);
  const int64_t skipped = spec.view.offset() * SizeOf(spec.view.dtype());
  size_t scratch_bytes = 0;
  TR_RETURN_IF_ERROR(
      CudaStatus(algorithm->run(nullptr, scratch_bytes, {nullptr, nullptr, count, length})));
  TR_ASSIGN_OR_RETURN(const Buffer scratch,
                      backend.Allocate(std::max<int64_t>(static_cast<int64_t>(scratch_bytes), 1)));
  const auto launch = [=, run = algorithm->run](const std::byte* input, std::byte* output) {
    size_t bytes = scratch_bytes;
    return CudaStatus(run(scratch.get(), bytes, {input + skipped, output, count, length}));
  };
  const char* const reduction = count == 1 ? "DeviceReduce" : "DeviceSegmentedReduce";
  return Call{
      .launch = launch,
      .wait = WaitForGpu,
      .output_dtype = algorithm->output_dtype,
      .plan = spec.scan ? "DeviceScan" : reduction,
      .tolerance_scale = kToleranceScale,
  };
}

}  // namespace
}  // namespace tensorreduce::bench

int main(int argc, char** argv) {
  return tensorreduce::bench::Main(
      {
          .description = "Times CUB on the cases that are contiguous rows or a flat scan.",
          .backends = {"cuda"},
          .contender = tensorreduce::bench::CubCall,
          .applies = tensorreduce::bench::Applies,
      },
      argc, argv);
}
