#include "server/engine/digest.h"

#include <new>

#include "server/engine/digest_avx2.h"
#include "xxhash.h"

namespace tensorreduce {

Digest::Digest() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Digest::Add(std::string_view bytes) {
  if (__builtin_cpu_supports("avx2")) {
    UpdateDigestWithAvx2(state_.get(), bytes.data(), bytes.size());
  } else {
    XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  }
}

void Digest::Add(const absl::Cord& bytes) {
  for (const std::string_view chunk : bytes.Chunks()) Add(chunk);
}

absl::uint128 Digest::value() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return absl::MakeUint128(hash.high64, hash.low64);
}

uint64_t SeededChecksum(std::string_view bytes, uint64_t seed) {
  return __builtin_cpu_supports("avx2") ? ChecksumWithAvx2(bytes.data(), bytes.size(), seed)
                                        : XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void Digest::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

}  // namespace tensorreduce
