#include "server/engine/digest_avx2.h"

// Every function is then static, so no other file can end up with this one's instructions.
#define XXH_INLINE_ALL
#include "xxhash.h"

namespace tensorreduce {

void UpdateDigestWithAvx2(void* state, const void* bytes, size_t size) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}

uint64_t ChecksumWithAvx2(const void* bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace tensorreduce
