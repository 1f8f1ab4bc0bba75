#include "server/engine/digest.h"

#include <string>

#include "gtest/gtest.h"
#include "xxhash.h"

namespace tensorreduce {
namespace {

TEST(DigestTest, IsTheLibrarysXxh3HoweverTheBytesAreSplit) {
  std::string bytes(100'003, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * i >> 3);
  const XXH128_hash_t want = XXH3_128bits(bytes.data(), bytes.size());
  for (const size_t step : {7, 1000, 200'000}) {
    Digest digest;
    for (size_t at = 0; at < bytes.size(); at += step)
      digest.Add(std::string_view(bytes).substr(at, step));
    EXPECT_EQ(digest.value(), absl::MakeUint128(want.high64, want.low64)) << step;
  }
}

}  // namespace
}  // namespace tensorreduce
