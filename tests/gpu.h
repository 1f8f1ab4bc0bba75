// What a test does on a machine without a GPU.

#ifndef TENSORREDUCE_TESTS_GPU_H_
#define TENSORREDUCE_TESTS_GPU_H_

#include <cstdlib>
#include <string_view>

#include "absl/status/status.h"
#include "gtest/gtest.h"

namespace tensorreduce::tests {

// Skips the test, or fails it under TENSORREDUCE_REQUIRE_GPU=1. From SetUp, the body won't run.
inline void ReportMissingGpu(const absl::Status& reason) {
  const char* required = std::getenv("TENSORREDUCE_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1") {
    FAIL() << "TENSORREDUCE_REQUIRE_GPU is 1, but: " << reason;
  }
  GTEST_SKIP() << reason;
}

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_GPU_H_
