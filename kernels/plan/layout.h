// A view and a choice of dims, normalized for the kernels: no dims of size 1, no negative strides,
// sorted by stride, and neighbours merged. Steps keep the caller's logical order.

#ifndef TENSORREDUCE_KERNELS_PLAN_LAYOUT_H_
#define TENSORREDUCE_KERNELS_PLAN_LAYOUT_H_

#include <cstdint>
#include <string>
#include <vector>

namespace tensorreduce {

class View;

// Bit d is set when dimension d is reduced.
using DimMask = uint32_t;

struct Dim {
  int64_t size = 1;
  // In input elements.
  int64_t stride = 0;
  // How far one move goes in the output (kept dims) or in the logical index (reduced dims).
  int64_t step = 0;

  bool operator==(const Dim&) const = default;
};

// Innermost first. Broadcast dims, of stride 0, come last.
using Dims = std::vector<Dim>;

struct Layout {
  // Where the first element of the first output lies in the input, the output and the index.
  int64_t offset = 0;
  int64_t output_offset = 0;
  int64_t index_offset = 0;
  // Neither is empty: a Dim of size 1 stands for none.
  Dims kept;
  Dims reduced;

  bool operator==(const Layout&) const = default;
};

// How the elements behind an output are numbered: index = offset + sum of position[d] * steps[d].
struct Numbering {
  int64_t offset = 0;
  // One for each dimension of the view, or none when the op needs no index, which merges more dims.
  std::vector<int64_t> steps;
};

// Brings dims in any order and direction to that form.
Layout Normalized(Layout layout);
// The view must not be empty.
Layout NormalizeReduction(const View& view, DimMask reduced, const Numbering& numbering = {});
// reduced[0] is the scanned dim, in the order of the scan and with its step in the output. Its
// stride may be negative.
Layout NormalizeScan(const View& view, int dim, bool reverse);

// Joins each dim to its inner neighbour where both stride and step continue it.
Dims Merged(const Dims& dims);
// Walks `dim` from its other end, moving the two offsets there.
void Flip(Dim& dim, int64_t& offset, int64_t& step_offset);

// The sums of position * stride and of position * step.
struct Place {
  int64_t offset;
  int64_t step;
};

// Position i of dims[first] and those outside it.
inline Place Locate(const Dims& dims, int64_t i, size_t first = 0) {
  Place place = {0, 0};
  for (size_t d = first; d < dims.size(); ++d) {
    const int64_t position = d + 1 == dims.size() ? i : i % dims[d].size;
    place = {place.offset + position * dims[d].stride, place.step + position * dims[d].step};
    if (d + 1 < dims.size()) i /= dims[d].size;
  }
  return place;
}

// The product of the sizes from dims[first] on.
int64_t SizeOf(const Dims& dims, size_t first = 0);

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// As size:stride, outermost first: "keep [128:4096] reduce [4096:1]".
std::string ToString(const Layout& layout);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_LAYOUT_H_
