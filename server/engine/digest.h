// A 128-bit digest (XXH3) of bytes, however they are split. It tells a retry from other contents,
// and is no defence against forgery. Its values are the same in every release.

#ifndef TENSORREDUCE_SERVER_ENGINE_DIGEST_H_
#define TENSORREDUCE_SERVER_ENGINE_DIGEST_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/strings/cord.h"

struct XXH3_state_s;

namespace tensorreduce {

class Digest {
 public:
  Digest();

  void Add(std::string_view bytes);
  void Add(const absl::Cord& bytes);
  // Of the bytes so far.
  absl::uint128 value() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

// The 64-bit XXH3 of one stretch of bytes.
uint64_t SeededChecksum(std::string_view bytes, uint64_t seed);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DIGEST_H_
