// Plans for GPUs with less shared memory and fewer multiprocessors, run on this one. With few
// multiprocessors, small inputs also get full tiles and chained scans.

#include <string>

#include "kernels/jobs/reduce_job.h"
#include "kernels/jobs/scan_job.h"
#include "tensor/status_macros.h"
#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

constexpr Machine kTuring = {.multiprocessors = 1, .shared_bytes = 64 << 10, .threads = 1024};
constexpr Machine kAda = {.multiprocessors = 2, .shared_bytes = 100 << 10, .threads = 1536};
constexpr Machine kHopper = {.multiprocessors = 1};

absl::Status Ignoring(const absl::Status& status) { return status; }
absl::Status Ignoring(const absl::StatusOr<Outcome>& outcome) { return outcome.status(); }

template <typename Job>
absl::StatusOr<Reply> RunAs(const Machine& machine, const Job& job, const Extents& shape,
                            const Tensor& input, Backend& backend) {
  const std::unique_ptr<Lease> lease = backend.Acquire();
  const auto plan = job.MakePlan(machine);
  HostBytes bytes(job.size().output_bytes);
  TR_ASSIGN_OR_RETURN(const std::byte* const staged, lease->Stage(input.data));
  TR_ASSIGN_OR_RETURN(const Buffer results, backend.Allocate(bytes.size()));
  TR_RETURN_IF_ERROR(Ignoring(job.RunInto(*lease, plan, staged, results.get())));
  TR_RETURN_IF_ERROR(lease->Download(results.get(), bytes.span()));
  return Reply{Tensor{View::Dense(job.output_dtype(), shape), std::move(bytes).ToCord()},
               {},
               ToString(plan)};
}

using OtherGpus = Conformance;
INSTANTIATE_TEST_SUITE_P(cuda, OtherGpus,
                         testing::ValuesIn(Instances(true,
                                                     Ops{Op::kSum, Op::kMax, Op::kLogSumExp})),
                         InstanceName);

TEST_P(OtherGpus, ReductionsMatchTheReference) {
  int64_t turn = 0;
  for (const Machine& machine : {kTuring, kAda, kHopper}) {
    for (size_t i = 0; i < VariantGeometries(DType::kBool).size(); ++i) {
      const DType dtype = DTypeInTurn(++turn);
      const Geometry geometry = VariantGeometries(dtype)[i];
      const Reduction reduction = {.op = op(), .dims = geometry.dims};
      const Tensor input = RandomInput(dtype, geometry, reduction, turn);
      const ReduceJob job = ReduceJob::Create(input.view, reduction).value();
      ExpectAnswer(RunAs(machine, job, job.output_shape(), input, backend()),
                   reference::Reduce(input, reduction), Describe(input, reduction));
    }
  }
}

TEST_P(OtherGpus, ScansMatchTheReferenceWholeChainedAndThroughATree) {
  Random random(seed());
  int chained = 0;
  int split = 0;
  for (const Machine& machine : {kTuring, kAda, kHopper}) {
    for (int turn = 0; turn < 40; ++turn) {
      const Geometry geometry = RandomGeometry(random, 90'000);
      const auto longest = std::ranges::max_element(geometry.shape) - geometry.shape.begin();
      const Scan scan = {.op = op(),
                         .dim = turn % 4 == 0 ? geometry.dims[0] : static_cast<int>(longest),
                         .reverse = random.Chance(0.3),
                         .exclusive = random.Chance(0.3)};
      const Tensor input = RandomInput(DTypeInTurn(turn), geometry, {.op = op()}, random.Bits());
      const ScanJob job = ScanJob::Create(input.view, scan).value();
      const Reply reply = ExpectAnswer(RunAs(machine, job, geometry.shape, input, backend()),
                                       reference::Cumulate(input, scan), Describe(input, scan));
      chained += reply.plan.ends_with("chained") ? 1 : 0;
      split += reply.plan.ends_with("split") ? 1 : 0;
    }
  }
  EXPECT_GT(chained, 5);
  EXPECT_GT(split, 0);
}

}  // namespace
}  // namespace tensorreduce::tests
