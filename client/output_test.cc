#include "client/output.h"

#include <filesystem>
#include <sstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "tensor/io/file.h"
#include "tensor/io/npy.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class OutputTest : public ::testing::Test {
 protected:
  OutputTest() { state_.set_data("state"); }
  ~OutputTest() override { std::filesystem::remove(path_); }

  const std::string path_ = ::testing::TempDir() + "/output_test.file";
  const v1::Tensor output_ = ToProto(CountingTensor(DType::kFloat32, {2}));
  v1::State state_;
  std::ostringstream out_;
};

TEST_F(OutputTest, PrintsAsNumPyByDefault) {
  EXPECT_EQ(Deliver({}, output_, {}, out_), absl::OkStatus());
  EXPECT_EQ(out_.str(), "[0. 1.]\n");
}

TEST_F(OutputTest, AFileReplacesPrintingButNotJson) {
  EXPECT_EQ(Deliver({.output = path_}, output_, {}, out_), absl::OkStatus());
  EXPECT_THAT(ElementsOf(ReadNpy(path_).value()), ElementsAre(0, 1));
  EXPECT_EQ(out_.str(), "");
  EXPECT_EQ(Deliver({.output = path_, .json = true}, output_, {}, out_), absl::OkStatus());
  EXPECT_THAT(out_.str(), HasSubstr("[0.0, 1.0]"));
}

TEST_F(OutputTest, SavesAStateAlone) {
  EXPECT_EQ(Deliver({.save_state = path_, .omit_output = true}, {}, state_, out_),
            absl::OkStatus());
  EXPECT_EQ(ReadFile(path_).value(), "state");
  EXPECT_EQ(out_.str(), "");
}

TEST_F(OutputTest, SavesNoStateWhenTheOutputIsLost) {
  out_.setstate(std::ios::badbit);
  EXPECT_THAT(Deliver({.save_state = path_}, output_, state_, out_).message(),
              HasSubstr("standard output"));
  EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(OutputTest, RefusesAReplyThatLacksWhatWasAskedFor) {
  EXPECT_THAT(Deliver({}, {}, {}, out_).message(), HasSubstr("the reply's output"));
  EXPECT_THAT(Deliver({.save_state = path_}, output_, {}, out_).message(), HasSubstr("no state"));
}

TEST(MessageLineTest, EscapesControlsAndKeepsOtherText) {
  EXPECT_EQ(MessageLine("a\n\x1b[2J\u009b \"é°\""), "reducectl: a\\x0a\\x1b[2J\\x9b \"é°\"\n");
}

}  // namespace
}  // namespace tensorreduce
