// The CPU kernels are compiled for several instruction sets, and a machine picks only its best.

#include "absl/cleanup/cleanup.h"
#include "hwy/targets.h"
#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using OlderInstructionSets = Conformance;
INSTANTIATE_TEST_SUITE_P(cpu, OlderInstructionSets, testing::ValuesIn(Instances(false, AllOps())),
                         InstanceName);

TEST_P(OlderInstructionSets, MatchTheReferenceAndKeepSpecialValues) {
  const int64_t supported = hwy::SupportedTargets();
  const absl::Cleanup restore = [] { hwy::DisableTargets(0); };
  for (const int64_t target : {HWY_AVX2, HWY_SSE2}) {
    if ((supported & target) == 0) continue;
    hwy::DisableTargets(~target);
    SCOPED_TRACE(hwy::TargetName(target));
    for (const DType dtype : dtypes()) {
      for (const int dim : {0, 1}) {
        const Geometry geometry{.shape = {70, 130}, .dims = {dim}};
        ExpectRandom(dtype, geometry, {.op = op()});
        if (!IsFloat(dtype)) continue;
        ExpectGenerated(dtype, geometry, {.op = op()}, [](int64_t output, int64_t position) {
          return position != 9 || output > 2 ? 1 : std::array{kInf, -kInf, kNan}[output];
        });
      }
    }
  }
}

}  // namespace
}  // namespace tensorreduce::tests
