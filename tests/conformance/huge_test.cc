// Sizes, addresses and indices past 2^32.

#include <algorithm>
#include <string>

#include "kernels/jobs/reduce_job.h"
#include "tensor/status_macros.h"
#include "tests/conformance/fixture.h"
#include "tests/gpu.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

constexpr int64_t k2To32 = int64_t{1} << 32;

// An int8 buffer of ones, but for a 9 at `peak`. It repeats one chunk, so only the backend's copy
// takes its full size.
absl::Cord OnesWithPeak(int64_t size, int64_t peak) {
  const absl::Cord chunk(std::string(std::min<int64_t>(size, 1 << 24), '\1'));
  absl::Cord data;
  const auto fill_to = [&](int64_t end) {
    while (std::ssize(data) < end) data.Append(chunk.Subcord(0, end - data.size()));
  };
  fill_to(peak);
  data.Append("\x09");
  fill_to(size);
  return data;
}

class Huge : public Conformance {
 protected:
  void Expect(const Tensor& input, const Reduction& reduction, std::string_view family,
              const Tensor& want, Where where = Where::current()) const {
    const absl::StatusOr<Reply> reply =
        Caller(backend(), /*unlimited=*/true).Reduce(input, reduction);
    if (on_gpu() && absl::IsResourceExhausted(reply.status())) {
      return ReportMissingGpu(reply.status());
    }
    ExpectOutput(reply, want, where);
    EXPECT_TRUE(!reply.ok() || reply->plan.starts_with(family)) << reply->plan;
    ExpectOutput(InOneLaunch(input, reduction), want, where);
  }

 private:
  // The server cuts these into pieces, but a stored tensor's addresses pass 2^32 within one.
  absl::StatusOr<Reply> InOneLaunch(const Tensor& input, const Reduction& reduction) const {
    const std::unique_ptr<Lease> lease = backend().Acquire();
    TR_ASSIGN_OR_RETURN(const ReduceJob job, ReduceJob::Create(input.view, reduction));
    TR_ASSIGN_OR_RETURN(const std::byte* const buffer, lease->Stage(input.data));
    TR_ASSIGN_OR_RETURN(const Outcome outcome, job.Run(*lease, buffer));
    return Reply{.output = outcome.output, .plan = outcome.plan};
  }
};
TR_INSTANTIATE_ON_BOTH_BACKENDS(Huge, Once());

TEST_P(Huge, AnOverlappingViewCountsPast2To32) {
  // Each row starts one element after the last, so only the view's last element is the peak.
  constexpr int64_t kRows = 4097;
  constexpr int64_t kLength = 1 << 20;
  constexpr int64_t kBytes = kRows + kLength - 1;
  const Tensor input = {View::Create(kInt8, {kRows, kLength}, {1, 1}, 0, kBytes).value(),
                        OnesWithPeak(kBytes, kBytes - 1)};
  Expect(input, {.op = kSum}, "", Dense(kInt64, {}, {kRows * kLength + 8}));
  Expect(input, {.op = kArgMax}, "", Dense(kInt64, {}, {kRows * kLength - 1}));
}

// Real buffers of 4 and 8 GiB.
using HugeBuffer = Huge;
INSTANTIATE_TEST_SUITE_P(cuda, HugeBuffer, testing::ValuesIn(Instances(true, Once())),
                         InstanceName);

TEST_P(HugeBuffer, OneRow) {
  constexpr int64_t kSize = k2To32 + 100'003;
  constexpr int64_t kPeak = k2To32 + 77;
  const Tensor input = {View::Dense(kInt8, {kSize}), OnesWithPeak(kSize, kPeak)};
  Expect(input, {.op = kSum}, "rows", Dense(kInt64, {}, {kSize + 8}));
  Expect(input, {.op = kArgMax}, "rows", Dense(kInt64, {}, {kPeak}));
}

TEST_P(HugeBuffer, NarrowColumns) {
  constexpr int64_t kRows = k2To32 + 1001;
  constexpr int64_t kPeakRow = k2To32 + 77;
  const Tensor input = {View::Dense(kInt8, {kRows, 2}), OnesWithPeak(2 * kRows, 2 * kPeakRow + 1)};
  Expect(input, {.op = kSum, .dims = {0}}, "columns", Vector(kInt64, {kRows, kRows + 8}));
  Expect(input, {.op = kArgMax, .dims = {0}}, "columns", Vector(kInt64, {0, kPeakRow}));
}

TEST_P(HugeBuffer, WideColumns) {
  constexpr int64_t kRows = 1 << 20;
  constexpr int64_t kWidth = 4097;
  constexpr int64_t kPeakRow = kRows - 2;
  const Tensor input = {View::Dense(kInt8, {kRows, kWidth}),
                        OnesWithPeak(kRows * kWidth, kPeakRow * kWidth + 5)};
  const auto outputs = [](double at_peak, double elsewhere) {
    return Generate(kInt64, {.shape = {kWidth}}, {},
                    [&](int64_t, int64_t column) { return column == 5 ? at_peak : elsewhere; });
  };
  Expect(input, {.op = kSum, .dims = {0}}, "columns", outputs(kRows + 8, kRows));
  Expect(input, {.op = kArgMax, .dims = {0}}, "columns", outputs(kPeakRow, 0));
}

}  // namespace
}  // namespace tensorreduce::tests
