#include "kernels/plan/layout.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/view.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;

View Strided(const Extents& shape, const Extents& strides, int64_t offset = 0) {
  return View::Create(DType::kInt8, shape, strides, offset, 1 << 20).value();
}

TEST(LayoutTest, MergesNeighboursAndDropsUnitDims) {
  const Layout layout = NormalizeReduction(View::Dense(DType::kInt8, {2, 3, 1, 4, 5}), 0b11000);
  EXPECT_THAT(layout.kept, ElementsAre(Dim{6, 20, 1}));
  EXPECT_THAT(layout.reduced, ElementsAre(Dim{20, 1, 0}));
}

TEST(LayoutTest, FlipsANegativeStrideAndKeepsTheOutputOrder) {
  const Layout layout = NormalizeReduction(Strided({3, 4}, {-4, 1}, 8), 0b10);
  EXPECT_EQ(layout.offset, 0);
  EXPECT_EQ(layout.output_offset, 2);
  EXPECT_THAT(layout.kept, ElementsAre(Dim{3, 4, -1}));
}

TEST(LayoutTest, MergesATransposeOnlyWhenNoIndexIsNeeded) {
  const View transposed = Strided({4, 3}, {1, 4});
  EXPECT_THAT(NormalizeReduction(transposed, 0b11).reduced, ElementsAre(Dim{12, 1, 0}));
  EXPECT_THAT(NormalizeReduction(transposed, 0b11, {.steps = {3, 1}}).reduced,
              ElementsAre(Dim{4, 1, 3}, Dim{3, 4, 1}));
}

TEST(LayoutTest, PutsBroadcastDimsOutermost) {
  EXPECT_THAT(NormalizeReduction(Strided({5, 7}, {1, 0}), 0b11).reduced,
              ElementsAre(Dim{5, 1, 0}, Dim{7, 0, 0}));
}

TEST(LayoutTest, AReverseScanWalksInputAndOutputBackwards) {
  const Layout layout = NormalizeScan(View::Dense(DType::kInt8, {2, 5}), 1, /*reverse=*/true);
  EXPECT_EQ(layout.offset, 4);
  EXPECT_EQ(layout.output_offset, 4);
  EXPECT_THAT(layout.reduced, ElementsAre(Dim{5, -1, -1}));
}

}  // namespace
}  // namespace tensorreduce
