#include "kernels/jobs/pieces.h"

#include <map>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;

View Strided(const Extents& shape, const Extents& strides, int64_t offset = 0) {
  return View::Create(DType::kFloat32, shape, strides, offset, 1 << 20).value();
}

std::map<int64_t, int> Visits(const View& view) {
  std::map<int64_t, int> visits;
  view.ForEachOffset([&](int64_t offset) { ++visits[offset]; });
  return visits;
}

std::vector<int64_t> Starts(const Pieces& pieces) {
  std::vector<int64_t> starts;
  starts.reserve(pieces.count());
  for (int64_t i = 0; i < pieces.count(); ++i) starts.push_back(pieces[i].view.span_begin());
  return starts;
}

TEST(PiecesTest, CoverEachElementOnceWithinTheLimits) {
  for (const View& view :
       {Strided({7, 5, 3}, {15, 3, 1}), Strided({3, 5, 7}, {1, -3, 20}, 12),
        Strided({9, 8}, {1, 1}), Strided({6, 1, 11}, {0, 0, 2}), Strided({}, {}, 3)}) {
    for (const PieceLimits limits : {PieceLimits{4, 1000}, {44, 1000}, {4000, 7}, {100, 10}, {}}) {
      for (const Pieces& pieces : {Pieces::InMemoryOrder(view, limits),
                                   Pieces::InRowMajorOrder(view, limits).Reversed()}) {
        std::map<int64_t, int> visits;
        for (int64_t i = 0; i < pieces.count(); ++i) {
          const Piece piece = pieces[i];
          EXPECT_LE(piece.view.size(), limits.elements);
          EXPECT_LE((piece.view.span_end() - piece.view.span_begin()) * 4, limits.bytes);
          EXPECT_EQ(piece.last, i + 1 == pieces.count());
          for (const auto& [offset, times] : Visits(piece.view)) visits[offset] += times;
        }
        EXPECT_EQ(visits, Visits(view));
      }
    }
  }
}

TEST(PiecesTest, MemoryOrderAscendsThroughTransposedAndReversedDims) {
  const Pieces pieces = Pieces::InMemoryOrder(Strided({4, 3}, {1, -4}, 8), {.bytes = 8});
  EXPECT_TRUE(pieces.ascending());
  EXPECT_THAT(Starts(pieces), ElementsAre(0, 2, 4, 6, 8, 10));
  EXPECT_THAT(pieces.cut_dims(), ElementsAre(1, 0));
  EXPECT_THAT(pieces[1].origin, ElementsAre(2, 2));
  EXPECT_THAT(pieces[1].turns, ElementsAre(1, 0));
}

TEST(PiecesTest, ReversedPiecesAreDisjointButDescend) {
  const Pieces pieces = Pieces::InRowMajorOrder(Strided({5}, {1}), {.elements = 2}).Reversed();
  EXPECT_TRUE(pieces.disjoint());
  EXPECT_FALSE(pieces.ascending());
  EXPECT_THAT(Starts(pieces), ElementsAre(4, 2, 0));
}

TEST(PiecesTest, WindowsAndRowsOfATransposeAreNotDisjoint) {
  EXPECT_FALSE(Pieces::InMemoryOrder(Strided({9, 8}, {1, 1}), {.bytes = 40}).disjoint());
  EXPECT_FALSE(Pieces::InRowMajorOrder(Strided({4, 3}, {1, 4}), {.elements = 3}).disjoint());
}

TEST(PiecesTest, ABroadcastDimRidesInEveryPiece) {
  const Pieces pieces = Pieces::InMemoryOrder(Strided({100, 8}, {0, 1}), {.bytes = 16});
  EXPECT_TRUE(pieces.ascending());
  EXPECT_THAT(pieces.shape(), ElementsAre(100, 4));
}

TEST(PiecesTest, AnEmptyViewHasNone) {
  EXPECT_EQ(Pieces::InMemoryOrder(View::Dense(DType::kInt8, {3, 0}), {}).count(), 0);
}

}  // namespace
}  // namespace tensorreduce
