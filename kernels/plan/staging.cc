#include "kernels/plan/staging.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

// More than any block's shared memory.
constexpr int64_t kTooLarge = 1 << 20;
// From this size on, padding a piece to whole lines costs little room.
constexpr int64_t kLongPieceBytes = 2048;

// `pitch_for(dim, extent)` gives the distance between pieces of that many elements.
std::optional<Staging> Stage(const Box& box, unsigned apart, const auto& pitch_for) {
  Staging staging;
  for (int d = 0; d < kBoxRank; ++d) {
    staging.axes[d] = {.size = static_cast<int>(box[d].size), .stride = box[d].stride};
    if (box[d].size == 1 || box[d].stride == 0) {
      apart &= ~(1U << d);
    } else if ((apart >> d & 1) == 0) {
      if (std::abs(box[d].stride) > kTooLarge) return std::nullopt;
      staging.axes[d].pitch = static_cast<int>(box[d].stride);
      staging.piece += (box[d].size - 1) * std::abs(box[d].stride);
    }
  }
  staging.bytes = staging.piece;
  int level = 0;
  for (const int d : ByStride(box)) {
    if ((apart >> d & 1) == 0) continue;
    if (++level > 2 || staging.bytes > kTooLarge) return std::nullopt;
    const int64_t pitch = pitch_for(d, staging.bytes);
    staging.axes[d].pitch = static_cast<int>(box[d].stride < 0 ? -pitch : pitch);
    staging.axes[d].level = level;
    staging.pieces *= box[d].size;
    staging.bytes += (box[d].size - 1) * pitch;
  }
  return staging;
}

// Enough for a line of the cache, or for a sector of a shorter piece. More would each pay for
// finding the piece, and copy less of it.
int Copiers(const Staging& staging, int element_bytes) {
  const int64_t least = std::clamp<int64_t>(CeilDiv(staging.piece * element_bytes, kVectorBytes), 2,
                                            kLineBytes / kVectorBytes);
  return static_cast<int>(PowerAbove(std::max(CeilDiv(kBlockThreads, staging.pieces), least)));
}

}  // namespace

std::array<int, kBoxRank> ByStride(const Box& box) {
  std::array<int, kBoxRank> order = {0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](int d) { return std::pair(std::abs(box[d].stride), d); });
  return order;
}

// An asynchronous copy fetches a sector twice if it straddles two lines of shared memory: 81% of
// the roof against 94%.
std::optional<Staging> StageInput(const Box& box, unsigned apart, int element_bytes,
                                  int least_alignment) {
  int alignment = kLineBytes;
  std::optional<Staging> staging = Stage(box, apart, [&](int d, int64_t extent) {
    if (extent * element_bytes < kLongPieceBytes) alignment = least_alignment;
    // The vectors that cover two pieces must not overlap. An odd number of units spreads the banks.
    const int64_t unit = alignment / element_bytes;
    const int64_t off = std::abs(box[d].stride) % unit;
    const int64_t units =
        CeilDiv(std::max<int64_t>(extent + kVectorBytes / element_bytes - 1 - off, 0), unit);
    return (units | (off == 0 && alignment < kLineBytes ? 1 : 0)) * unit + off;
  });
  if (!staging) return std::nullopt;
  staging->alignment = alignment;
  // Room for the misalignment before, and for a vector read past the end.
  staging->bytes = RoundUp(staging->bytes * element_bytes, kVectorBytes) + alignment + kVectorBytes;
  staging->copiers = Copiers(*staging, element_bytes);
  return staging;
}

std::optional<Staging> StageOutput(const Box& box, unsigned apart, int element_bytes,
                                   const Staging* over) {
  const int64_t word = std::max(4 / element_bytes, 1);
  std::optional<Staging> staging = Stage(box, apart, [&](int d, int64_t extent) -> int64_t {
    return over != nullptr ? std::abs(over->axes[d].pitch) : (CeilDiv(extent, word) | 1) * word;
  });
  if (!staging) return std::nullopt;
  // Room for the misalignment before, and for a word read past the end.
  staging->bytes = over != nullptr ? 0 : staging->bytes * element_bytes + 2 * int64_t{kVectorBytes};
  staging->copiers = Copiers(*staging, element_bytes);
  return staging;
}

int Wavefronts(const std::array<int64_t, kWarpThreads>& bytes, int access_bytes) {
  const int banks = 128 / access_bytes;
  int total = 0;
  for (int first = 0; first < kWarpThreads; first += banks) {
    std::array<int, kWarpThreads> depth{};
    int64_t previous = -1;
    for (int thread = first; thread < first + banks; ++thread) {
      const int64_t word = bytes[thread] / access_bytes;
      if (word != previous) ++depth[word & (banks - 1)];
      previous = word;
    }
    total += *std::ranges::max_element(depth);
  }
  return total;
}

}  // namespace tensorreduce
