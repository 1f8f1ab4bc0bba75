// Transposes in squares of 16-byte vectors, which every x86-64 processor has.

#include "kernels/cpu/copy_box.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "hwy/highway.h"

namespace tensorreduce::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kLineBytes = 64;

// `rows` stretches of `length` elements, `pitch` apart.
template <typename T>
HWY_INLINE void Prefetch(const T* first, int64_t rows, int64_t pitch, int64_t length) {
  constexpr int64_t kLine = kLineBytes / sizeof(T);
  if (pitch > 0 && pitch <= length + kLine) {
    for (int64_t i = 0; i < rows * pitch; i += kLine) __builtin_prefetch(first + i);
    return;
  }
  for (int64_t row = 0; row < rows; ++row, first += pitch) {
    for (int64_t i = 0; i < length + kLine - 1; i += kLine)
      __builtin_prefetch(first + std::min(i, length - 1));
  }
}

// Writes the first kColumns columns of a square as rows. The compiler drops what only the others
// need.
template <int kColumns, typename T>
HWY_INLINE void TurnSquare(const T* from, int64_t stride, T* to, int64_t step, int64_t columns) {
  constexpr hn::Full128<T> kTag;
  constexpr int kSide = hn::MaxLanes(kTag);
  std::array<hn::Vec128<T>, kSide> rows;
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) rows[i] = hn::LoadU(kTag, from + i * stride);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    const auto before = rows;
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(kTag, before[i], before[i + kSide / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(kTag, before[i], before[i + kSide / 2]);
    }
  }
  constexpr int kStored = std::min(kColumns, kSide);
#pragma GCC unroll 16
  for (int i = 0; i < kStored; ++i) {
    if (i < columns) hn::StoreU(rows[i], kTag, to + i * step);
  }
}

template <typename T>
struct Copier {
  static constexpr int64_t kSide = 16 / sizeof(T);

  // `outer` by `inner`, one at a time.
  static void Singly(const T* from, T* to, Dim outer, Dim inner) {
    for (int64_t i = 0; i < outer.size; ++i, from += outer.stride, to += outer.step) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < inner.size; ++j) to[j * inner.step] = from[j * inner.stride];
    }
  }

  // Requires x.stride == 1, y.step == 1 and y.size >= kSide. The last square of either dim overlaps
  // the one before it.
  void Turn(const T* from, T* to, const Dim x, const Dim y) const {
    for (int64_t done = 0; done < y.size; done += kSide) {
      const int64_t row = std::min(done, y.size - kSide);
      const T* const top = from + row * y.stride;
      if (from_ahead != 0) Prefetch(top + from_ahead, kSide, y.stride, x.size);
      if (to_ahead != 0 && done % (kLineBytes / sizeof(T)) == 0)
        Prefetch(to + row + to_ahead, x.size, x.step, 1);
      if (x.size >= kSide) {
        for (int64_t i = 0; i + kSide < x.size; i += kSide)
          TurnSquare<kSide>(top + i, y.stride, to + row + i * x.step, x.step, kSide);
        const int64_t last = x.size - kSide;
        TurnSquare<kSide>(top + last, y.stride, to + row + last * x.step, x.step, kSide);
      } else if (end - (top + std::max<int64_t>(y.stride, 0) * (kSide - 1)) < kSide) {
        Singly(top, to + row, x, {kSide, y.stride, 1});
      } else if (x.size <= 2) {
        TurnSquare<2>(top, y.stride, to + row, x.step, x.size);
      } else if (x.size <= 4) {
        TurnSquare<4>(top, y.stride, to + row, x.step, x.size);
      } else if (x.size <= 8) {
        TurnSquare<8>(top, y.stride, to + row, x.step, x.size);
      } else {
        TurnSquare<16>(top, y.stride, to + row, x.step, x.size);
      }
    }
  }

  // `x` has the least stride, and `y` the least step of the rest.
  void Matrix(const T* from, T* to, Dim x, Dim y) const {
    if (x.stride == 1 && y.step == 1 && y.size >= kSide) return Turn(from, to, x, y);
    if (from_ahead != 0 && x.stride == 1) Prefetch(from + from_ahead, y.size, y.stride, x.size);
    if (to_ahead != 0 && x.step == 1) Prefetch(to + to_ahead, y.size, y.step, x.size);
    if (to_ahead != 0 && y.step == 1) Prefetch(to + to_ahead, x.size, x.step, y.size);
    if (x.stride == 1 && x.step == 1 && x.size >= kSide) {
      for (int64_t i = 0; i < y.size; ++i)
        std::memcpy(to + i * y.step, from + i * y.stride, x.size * sizeof(T));
    } else if (x.size > y.size) {
      Singly(from, to, y, x);
    } else {
      Singly(from, to, x, y);
    }
  }

  const T* end;
  int64_t from_ahead;
  int64_t to_ahead;
};

template <typename T>
void CopyAs(const BoxCopy& copy, Dim x, Dim y, Dim z) {
  const Copier<T> copier{reinterpret_cast<const T*>(copy.end), copy.from_ahead, copy.to_ahead};
  for (int64_t i = 0; i < z.size; ++i) {
    copier.Matrix(reinterpret_cast<const T*>(copy.from) + i * z.stride,
                  reinterpret_cast<T*>(copy.to) + i * z.step, x, y);
  }
}

}  // namespace

void CopyBox(const BoxCopy& copy) {
  auto [x, y, z] = copy.dims;
  for (const auto& [inner, outer] :
       {std::pair{&x, &y}, {&y, &x}, {&x, &z}, {&z, &x}, {&y, &z}, {&z, &y}}) {
    if (outer->stride == inner->stride * inner->size && outer->step == inner->step * inner->size)
      inner->size *= std::exchange(*outer, {}).size;
  }
  const auto order = [](Dim& a, Dim& b, int64_t Dim::* member) {
    if (b.size > 1 && (a.size == 1 || std::abs(b.*member) < std::abs(a.*member))) std::swap(a, b);
  };
  order(x, y, &Dim::stride);
  order(x, z, &Dim::stride);
  order(y, z, &Dim::step);
  if (copy.element_bytes == 1) return CopyAs<uint8_t>(copy, x, y, z);
  if (copy.element_bytes == 2) return CopyAs<uint16_t>(copy, x, y, z);
  if (copy.element_bytes == 4) return CopyAs<uint32_t>(copy, x, y, z);
  CopyAs<uint64_t>(copy, x, y, z);
}

}  // namespace tensorreduce::cpu
