// The table of layouts must keep reaching every kernel family as the planner changes. Planning
// needs no device, so the GPU's half is checked everywhere.

#include "tests/geometries.h"

#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/plan/plan.h"

namespace tensorreduce::tests {
namespace {

void ExpectEveryFamily(DType dtype, const std::vector<Geometry>& table, const Machine& machine) {
  std::set<std::string> reached;
  for (const Geometry& geometry : table) {
    const View view =
        View::Create(dtype, geometry.shape,
                     geometry.strides.empty() ? RowMajorStrides(geometry.shape) : geometry.strides,
                     geometry.offset, int64_t{1} << 30)
            .value();
    const std::string plan =
        ToString(ReduceJob::Create(view, {.dims = geometry.dims}).value().MakePlan(machine));
    const bool split = plan.find("split") != std::string::npos;
    reached.insert(plan.substr(0, plan.find(' ')) + (split ? " split" : ""));
  }

  EXPECT_THAT(reached, testing::IsSupersetOf({"tiles", "rows", "rows split", "columns",
                                              "columns split", "strided", "strided split"}))
      << Name(dtype);
}

TEST(Geometries, TheFamilyPartAloneReachesEveryFamilyOnAGpu) {
  for (const DType dtype : kAllDTypes) {
    for (const int multiprocessors : {40, 132}) {
      ExpectEveryFamily(dtype, FamilyGeometries(dtype), {.multiprocessors = multiprocessors});
    }
  }
}

TEST(Geometries, TheWholeTableReachesEveryFamilyOnTheCpu) {
  for (const DType dtype : kAllDTypes) {
    std::vector<Geometry> table = FamilyGeometries(dtype);
    for (const std::vector<Geometry>& part : {VariantGeometries(dtype), LargeGeometries()}) {
      table.insert(table.end(), part.begin(), part.end());
    }
    ExpectEveryFamily(dtype, table, Machine{});
  }
}

}  // namespace
}  // namespace tensorreduce::tests
