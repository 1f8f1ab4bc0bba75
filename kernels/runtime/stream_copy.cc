#include "kernels/runtime/stream_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "hwy/cache_control.h"
#include "hwy/highway.h"

namespace tensorreduce {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kLine = 64;
// The processor's own prefetching starts again at every page.
constexpr size_t kAhead = 2048;

// Only whole lines go past the caches, as a part of one would cost a read of the rest.
void StreamBytes(const uint8_t* from, size_t size, uint8_t* to) {
  constexpr hn::ScalableTag<uint8_t> kBytes;
  size_t at = std::min(size, -reinterpret_cast<uintptr_t>(to) % kLine);
  std::memcpy(to, from, at);
  for (; at + kLine <= size; at += kLine) {
    __builtin_prefetch(from + at + kAhead, 0, 2);
    for (size_t i = 0; i < kLine; i += hn::MaxLanes(kBytes))
      hn::Stream(hn::LoadU(kBytes, from + at + i), kBytes, to + at + i);
  }
  std::memcpy(to + at, from + at, size - at);
}

}  // namespace

void StreamCord(const absl::Cord& cord, std::byte* destination) {
  auto* to = reinterpret_cast<uint8_t*>(destination);
  for (const std::string_view chunk : cord.Chunks()) {
    StreamBytes(reinterpret_cast<const uint8_t*>(chunk.data()), chunk.size(), to);
    to += chunk.size();
  }
  hwy::FlushStream();
}

}  // namespace tensorreduce
