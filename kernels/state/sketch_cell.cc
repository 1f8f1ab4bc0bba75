#include "kernels/state/sketch_cell.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numeric>

#include "absl/types/span.h"
#include "kernels/order/sketch.h"

namespace tensorreduce {
namespace {

using sketch::kInfinity;
using sketch::kNan;
using sketch::kPerOctave;

constexpr int64_t kMostListed = 8192;
// Fills a list's end.
constexpr int32_t kNoCode = std::numeric_limits<int32_t>::max();
constexpr int kOctaves = 31;
constexpr int kWindow = kOctaves * kPerOctave;

struct Counts {
  int lowest() const { return static_cast<int>(top + 1 - kOctaves) * kPerOctave; }

  // What falls out of the window counts as zero.
  void Raise(int64_t octave) {
    const int64_t leaving = std::min<int64_t>(octave - top, kOctaves) * kPerOctave;
    for (auto& side : finite) {
      zeros = std::accumulate(side.begin(), side.begin() + leaving, zeros);
      std::fill(std::shift_left(side.begin(), side.end(), leaving), side.end(), 0);
    }
    top = octave;
  }

  // The octave of the greatest finite magnitude.
  int64_t top;
  int64_t nans;
  int64_t zeros;
  // Positive, then negative.
  std::array<int64_t, 2> infinities;
  std::array<std::array<int64_t, kWindow>, 2> finite;
};
static_assert(sizeof(Counts) <= 64 << 10);

absl::Span<const int32_t> ListOf(const std::byte* cell, int bytes) {
  return {reinterpret_cast<const int32_t*>(cell), bytes / sizeof(int32_t)};
}

}  // namespace

int SketchBytes(int64_t count) {
  if (count > kMostListed) return sizeof(Counts);
  return static_cast<int>(sizeof(int32_t) * std::bit_ceil(std::max<uint64_t>(count, 2)));
}

void SketchCell::Clear() {
  used_ = 0;
  if (bytes_ == sizeof(Counts)) {
    std::memset(cell_, 0, bytes_);
  } else {
    std::fill_n(reinterpret_cast<int32_t*>(cell_), bytes_ / sizeof(int32_t), kNoCode);
  }
}

void SketchCell::Add(int code, int64_t count) {
  if (bytes_ != sizeof(Counts)) {
    const auto list = ListOf(cell_, bytes_);
    if (used_ < 0)
      used_ = static_cast<int>(
          std::ranges::partition_point(list, [](int32_t x) { return x != kNoCode; }) -
          list.begin());
    std::fill_n(reinterpret_cast<int32_t*>(cell_) + used_, count, code);
    used_ += static_cast<int>(count);
    return;
  }
  Counts& counts = *reinterpret_cast<Counts*>(cell_);
  const int magnitude = std::abs(code);
  const int side = code < 0 ? 1 : 0;
  if (magnitude < kInfinity && magnitude / kPerOctave > counts.top)
    counts.Raise(magnitude / kPerOctave);
  (code == kNan             ? counts.nans
   : magnitude == kInfinity ? counts.infinities[side]
   : magnitude == 0 || magnitude < counts.lowest()
       ? counts.zeros
       : counts.finite[side][magnitude - counts.lowest()]) += count;
}

void SketchCell::Read(const std::byte* cell, int bytes, Buckets& buckets) {
  buckets.clear();
  const auto add = [&](int code, int64_t count) {
    if (count != 0) buckets.emplace_back(code, count);
  };
  if (bytes != sizeof(Counts)) {
    for (const int32_t code : ListOf(cell, bytes)) add(code, code != kNoCode ? 1 : 0);
    std::ranges::sort(buckets);
    return;
  }
  const Counts& counts = *reinterpret_cast<const Counts*>(cell);
  add(-kInfinity, counts.infinities[1]);
  for (int i = kWindow - 1; i >= 0; --i) add(-counts.lowest() - i, counts.finite[1][i]);
  add(0, counts.zeros);
  for (int i = 0; i < kWindow; ++i) add(counts.lowest() + i, counts.finite[0][i]);
  add(kInfinity, counts.infinities[0]);
  add(kNan, counts.nans);
}

bool SketchCell::IsValid(const std::byte* cell, int64_t count) {
  if (count <= kMostListed) {
    const auto list = ListOf(cell, SketchBytes(count));
    // Operands may have left some out.
    count = std::min<int64_t>(count, std::ranges::find(list, kNoCode) - list.begin());
    return std::ranges::all_of(list.first(count),
                               [](int32_t x) { return x >= -kInfinity && x <= kNan; }) &&
           std::ranges::all_of(list.subspan(count), [](int32_t x) { return x == kNoCode; });
  }
  const Counts& counts = *reinterpret_cast<const Counts*>(cell);
  if (counts.top < 0 || counts.top > kInfinity / kPerOctave) return false;
  for (const auto& side : counts.finite) {
    for (int i = 0; i < kWindow; ++i) {
      const int magnitude = counts.lowest() + i;
      if (side[i] != 0 && (magnitude <= 0 || magnitude >= kInfinity)) return false;
    }
  }
  Buckets buckets;
  Read(cell, sizeof(Counts), buckets);
  for (const auto& [code, some] : buckets) {
    if (some < 0 || some > count) return false;
    count -= some;
  }
  return true;
}

}  // namespace tensorreduce
