// Runs a fuzz target as an ordinary test, on its seeds and their nearest neighbours.

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {
namespace {

TEST(FuzzTarget, SurvivesItsSeedsWholeCutShortAndWithAByteChanged) {
  const std::vector<std::string> seeds = FuzzSeeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) {
    FuzzOne(seed);
    for (size_t at = 0; at < seed.size(); ++at) {
      FuzzOne(seed.substr(0, at));
      for (const char flip : {'\x01', '\xff'}) {
        std::string changed = seed;
        changed[at] ^= flip;
        FuzzOne(changed);
      }
    }
  }
}

}  // namespace
}  // namespace tensorreduce
