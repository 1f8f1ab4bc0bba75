#include "kernels/runtime/stream_copy.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "hwy/cache_control.h"
#include "hwy/highway.h"

namespace tensorreduce {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kLine = 64;
// The processor's own prefetching starts again at every page.
constexpr size_t kAhead = 2048;

// In every float format, the top byte of a NaN or an infinity has all of these bits.
constexpr uint8_t kHighExponent = 0x7c;

// Byte i of the result is not zero if a byte that went to an address of i modulo 8 has those bits.
uint64_t CopyBytes(const uint8_t* from, size_t size, uint8_t* to) {
  uint64_t marks = 0;
  for (size_t i = 0; i < size; ++i) {
    to[i] = from[i];
    const bool high = (from[i] & kHighExponent) == kHighExponent;
    marks |= uint64_t{high} << reinterpret_cast<uintptr_t>(to + i) % 8 * 8;
  }
  return marks;
}

// The same. Only whole lines go past the caches, as a part of one would cost a read of the rest.
uint64_t StreamBytes(const uint8_t* from, size_t size, uint8_t* to) {
  constexpr hn::Full128<uint8_t> kBytes;
  constexpr hn::Full128<uint64_t> kWords;
  const auto exponent = hn::Set(kBytes, kHighExponent);
  auto highest = hn::Zero(kBytes);
  size_t at = std::min(size, -reinterpret_cast<uintptr_t>(to) % kLine);
  const uint64_t head = CopyBytes(from, at, to);
  for (; at + kLine <= size; at += kLine) {
    __builtin_prefetch(from + at + kAhead, 0, 2);
#pragma GCC unroll 4
    for (size_t i = 0; i < kLine; i += hn::MaxLanes(kBytes)) {
      const auto bytes = hn::LoadU(kBytes, from + at + i);
      hn::Stream(bytes, kBytes, to + at + i);
      highest = hn::Max(highest, hn::And(bytes, exponent));
    }
  }
  const auto marks = hn::BitCast(kWords, hn::VecFromMask(kBytes, hn::Eq(highest, exponent)));
  return head | hn::ExtractLane(marks, 0) | hn::ExtractLane(marks, 1) |
         CopyBytes(from + at, size - at, to + at);
}

}  // namespace

uint64_t StreamCord(const absl::Cord& cord, std::byte* destination) {
  auto* to = reinterpret_cast<uint8_t*>(destination);
  uint64_t marks = 0;
  for (const std::string_view chunk : cord.Chunks()) {
    marks |= StreamBytes(reinterpret_cast<const uint8_t*>(chunk.data()), chunk.size(), to);
    to += chunk.size();
  }
  hwy::FlushStream();
  return marks;
}

bool MayHoldNonFinite(uint64_t copied, int element_bytes) {
  for (int top = element_bytes - 1; top < 8; top += element_bytes) {
    if ((copied >> 8 * top & 0xff) != 0) return true;
  }
  return false;
}

}  // namespace tensorreduce
