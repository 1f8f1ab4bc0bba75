#include "tensor/slice.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The shape and elements of arange(12).reshape(3, 4)<syntax>, or the error.
std::string Pick(std::string_view syntax) {
  const absl::StatusOr<View> view = Slice(View::Dense(DType::kInt32, {3, 4}), syntax);
  if (!view.ok()) return std::string(view.status().message());
  std::string text = ShapeToString(view->shape());
  view->ForEachOffset([&](int64_t at) { absl::StrAppend(&text, " ", at); });
  return text;
}

TEST(SliceTest, RangesPickWhatNumPyPicks) {
  EXPECT_EQ(Pick("[:, :2]"), "(3, 2) 0 1 4 5 8 9");
  EXPECT_EQ(Pick("[2:]"), "(1, 4) 8 9 10 11");
  EXPECT_EQ(Pick("[::-1, 1::2]"), "(3, 2) 9 11 5 7 1 3");
  EXPECT_EQ(Pick("[-2:, -1:0:-2]"), "(2, 2) 7 5 11 9");
  EXPECT_EQ(Pick(" [ None : 1 , +1 : None : , ] "), "(1, 3) 1 2 3");
}

TEST(SliceTest, AnIntegerDropsItsDimension) {
  EXPECT_EQ(Pick("[-1]"), "(4,) 8 9 10 11");
  EXPECT_EQ(Pick("[0, 0]"), "() 0");
  EXPECT_EQ(Pick("[1][2]"), "() 6");
}

TEST(SliceTest, EllipsisAndNewAxisFillAndAddDimensions) {
  EXPECT_EQ(Pick("[..., 1]"), "(3,) 1 5 9");
  EXPECT_EQ(Pick("[1, ..., 1]"), "() 5");
  EXPECT_EQ(Pick("[None, 0, :2, np.newaxis]"), "(1, 2, 1) 0 1");
}

TEST(SliceTest, StepsChain) {
  EXPECT_EQ(Pick("[::2].T"), "(4, 2) 0 8 1 9 2 10 3 11");
  EXPECT_EQ(Pick(".T[1][::-1]"), "(3,) 9 5 1");
  EXPECT_EQ(Pick(""), Pick(".T.T"));
}

TEST(SliceTest, BoundsOfAnySizeAreClamped) {
  EXPECT_EQ(Pick("[5:]"), "(0, 4)");
  EXPECT_EQ(Pick("[2:1][:, 1]"), "(0,)");
  EXPECT_EQ(Pick("[0, -99999999999999999999:99999999999999999999]"), "(4,) 0 1 2 3");
  EXPECT_EQ(Pick("[::9223372036854775807, ::-9223372036854775808]"), "(1, 1) 3");
}

TEST(SliceTest, WorksOnAViewOfMoreThan32Bits) {
  const View view = Slice(View::Dense(DType::kInt8, {1LL << 31, 1LL << 31}), "[::-2, -1]").value();
  EXPECT_THAT(view.shape(), ElementsAre(1LL << 30));
  EXPECT_THAT(view.strides(), ElementsAre(-(1LL << 32)));
  EXPECT_EQ(view.offset(), (1LL << 62) - 1);
}

TEST(SliceTest, ErrorsNameThePlaceAndTheCause) {
  EXPECT_THAT(Pick("[0, 4]"), HasSubstr("column 5: the index is outside dimension 1, of size 4"));
  EXPECT_THAT(Pick("[-4]"), HasSubstr("column 2: the index is outside dimension 0"));
  EXPECT_THAT(Pick("[:,:,:]"), HasSubstr("column 6: too many indices for shape (3, 4)"));
  EXPECT_THAT(Pick("[::0]"), HasSubstr("column 2: the step must not be 0"));
  EXPECT_THAT(Pick("[...,...]"), HasSubstr("column 6: a subscript may hold only one"));
  EXPECT_THAT(Pick("[1.5]"), HasSubstr("column 3: expected , or ]"));
  EXPECT_THAT(Pick("[:"), HasSubstr("column 3: expected , or ]"));
  EXPECT_THAT(Pick("[]"), HasSubstr("column 2: expected an integer"));
  EXPECT_THAT(Pick("[[0, 1]]"), HasSubstr("column 2: expected an integer"));
  EXPECT_THAT(Pick(":3"), HasSubstr("column 1: expected [ or .T"));
  EXPECT_THAT(Pick("[\x1b]"), HasSubstr("\\x1b"));
}

TEST(SliceTest, RefusesToPassTheGreatestRank) {
  std::string syntax;
  for (int i = 2; i < kMaxRank; ++i) syntax += "[None]";
  EXPECT_THAT(Pick(syntax), HasSubstr("3, 4) 0 1 2"));
  EXPECT_THAT(Pick(syntax + "[None]"), HasSubstr("33 dimensions"));
}

}  // namespace
}  // namespace tensorreduce
