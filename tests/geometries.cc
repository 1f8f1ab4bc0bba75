#include "tests/geometries.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tensorreduce::tests {
namespace {

std::vector<int> Shuffled(Random& random, int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int i = count - 1; i > 0; --i) std::swap(order[i], order[random.Between(0, i)]);
  return order;
}

}  // namespace

std::vector<Geometry> FamilyGeometries(DType dtype) {
  const int64_t kib = 1024 / SizeOf(dtype);
  return {
      // Tiles: short rows, and small slabs.
      {.shape = {301, 17}, .dims = {1}, .offset = 1},
      {.shape = {9, 21, 5}, .dims = {1}},
      // Rows.
      {.shape = {5, 2 * kib + 3}, .dims = {1}, .offset = 3},
      {.shape = {120 * kib + 5}, .dims = {0}, .offset = 1},
      // Columns.
      {.shape = {333, kib / 8 + 1}, .dims = {0}},
      {.shape = {70 * kib + 1, 3}, .dims = {0}, .offset = 2},
      // Strided.
      {.shape = {53, 12, 7}, .dims = {1, 2}, .strides = {300, 23, 3}, .offset = 1},
      {.shape = {120 * kib + 1}, .dims = {0}, .strides = {2}},
  };
}

std::vector<Geometry> VariantGeometries(DType dtype) {
  const int64_t kib = 1024 / SizeOf(dtype);
  return {
      // Tiles: very short, aligned, longest and gapped rows; 7 x 7 images; few wide rows.
      {.shape = {2999, 3}, .dims = {1}},
      {.shape = {260, 32}, .dims = {1}},
      {.shape = {37, kib - 1}, .dims = {1}, .offset = 5},
      {.shape = {200, 11}, .dims = {1}, .strides = {14, 1}},
      {.shape = {13, 71}, .dims = {1}, .strides = {217, 3}, .offset = 1},
      {.shape = {6, 33, 7, 7}, .dims = {2, 3}},
      {.shape = {7, 4 * kib + 1}, .dims = {0}, .offset = 1},
      // Tiles: two reduced dims; many slabs of a few elements.
      {.shape = {6, 300, 4}, .dims = {0, 2}},
      {.shape = {37, 21, 11}, .dims = {0, 2}, .offset = 1},
      {.shape = {3, 50, 5, 7}, .dims = {0, 2}},
      {.shape = {401, 5, 7}, .dims = {1}},
      // Tiles: many rows of wide columns; slabs cut into several tiles, with a short last one.
      {.shape = {301, kib / 4 + 1}, .dims = {0}, .offset = 1},
      {.shape = {2, 18 * kib + 1, 5}, .dims = {1}, .offset = 3},
      // Tiles: outputs in another order than the input's, with the run outside, inside and between.
      Transposed({.shape = {2, 67, 150}, .dims = {0}}),
      Transposed({.shape = {41, 90, 5}, .dims = {2}, .offset = 1}),
      Transposed({.shape = {35, 3, 7, 19}, .dims = {2}}),
      // Tiles: a few rows under narrow kept dims that can't merge.
      {.shape = {3, 150, 7}, .dims = {0}, .strides = {1201, 8, 1}},
      Transposed({.shape = {7, 4, 333, 3}, .dims = {0}}),
      Transposed({.shape = {999, 3, 2}, .dims = {2}}),
      // Tiles: narrow slabs in several segments, whole and cut.
      {.shape = {2, 19, 9, 37}, .dims = {0, 2}},
      {.shape = {9, 2, 2 * kib + 1, 3}, .dims = {0, 2}, .offset = 1},
      // Columns: a run that is left to the second pass; narrow dims that only the output keeps
      // apart.
      {.shape = {kib, 3, 9, 2}, .dims = {0, 2}},
      Transposed({.shape = {kib + 9, 35, 2}, .dims = {0}}),
      // Columns: short reduced rows, gapped or in another order than their indices.
      {.shape = {20 * kib + 1, 3}, .dims = {0, 1}, .strides = {4, 1}},
      Transposed({.shape = {20 * kib + 1, 3}, .dims = {0, 1}}),
      // Rows: aligned; several reduced dims; gapped; few and long; reversed.
      {.shape = {9, 4 * kib}, .dims = {1}},
      {.shape = {5, 3, 24, kib / 32 + 1}, .dims = {0, 2, 3}},
      {.shape = {90, kib - 7}, .dims = {0, 1}, .strides = {kib + 2, 1}, .offset = 1},
      {.shape = {2, 66 * kib + 1}, .dims = {1}},
      Reversed({.shape = {3, 3 * kib + 1}, .dims = {1}}, 1),
      // Columns: aligned; odd width; narrow; batched; gapped; several reduced dims; transposed.
      {.shape = {360, kib / 4}, .dims = {0}},
      {.shape = {331, kib / 4 + 1}, .dims = {0}, .offset = 3},
      {.shape = {21 * kib + 1, 2}, .dims = {0}},
      {.shape = {9 * kib + 3, 5}, .dims = {0}, .offset = 1},
      {.shape = {2, 45 * kib + 1, 3}, .dims = {1}},
      {.shape = {kib + 88, 37}, .dims = {0}, .strides = {43, 1}, .offset = 2},
      {.shape = {141, 6, 7, 7}, .dims = {0, 2, 3}},
      {.shape = {11, 3, 33, 35}, .dims = {0, 2}},
      {.shape = {131, 2, 9, 37}, .dims = {0, 2}},
      Transposed({.shape = {600, 70}, .dims = {0}}),
      // Strided: across outputs; several dims; broadcast; overlapping.
      {.shape = {250, 67}, .dims = {0}, .strides = {140, 2}},
      {.shape = {4, 5, 6, 7}, .dims = {1, 3}, .strides = {2, 9, 50, 310}},
      {.shape = {900, 5}, .dims = {0}, .strides = {0, 2}},
      {.shape = {40, 130}, .dims = {1}, .strides = {1, 1}},
  };
}

std::vector<Geometry> LargeGeometries() {
  return {
      {.shape = {530'003}, .dims = {0}, .offset = 1},
      {.shape = {131, 4097}, .dims = {0}},
      {.shape = {7, 40'999, 3}, .dims = {1}},
      {.shape = {265'001, 2}, .dims = {0}},
      {.shape = {1400, 8, 7, 7}, .dims = {0, 2, 3}},
      {.shape = {530'003}, .dims = {0}, .strides = {2}},
  };
}

Geometry RandomGeometry(Random& random, int64_t elements) {
  const int rank =
      static_cast<int>(random.Chance(0.15) ? random.Between(7, kMaxRank) : random.Between(1, 5));
  Geometry geometry = {.shape = Extents(rank, 1), .strides = Extents(rank, 0)};
  int left = rank;
  for (const int d : Shuffled(random, rank)) {
    const double share = std::min(1.0, random.Uniform(0.2, 1.8) / left--);
    const auto size = static_cast<int64_t>(std::pow(elements, share) + random.Uniform(0, 1));
    geometry.shape[d] = std::clamp<int64_t>(size, 1, elements);
    elements /= geometry.shape[d];
  }

  std::vector<int> inner_first = Shuffled(random, rank);
  if (random.Chance(0.4)) std::sort(inner_first.rbegin(), inner_first.rend());
  const double oddity = std::min(0.15, 0.6 / rank);
  int64_t stride = 1;
  for (const int d : inner_first) {
    if (random.Chance(oddity / 2)) continue;
    if (random.Chance(oddity)) stride *= random.Between(2, 3);
    if (random.Chance(oddity)) stride += random.Between(1, 9);
    if (random.Chance(oddity / 2)) stride = (stride + 1) / 2;
    geometry.strides[d] = stride;
    stride *= geometry.shape[d];
  }

  geometry.offset = random.Chance(0.3) ? 0 : random.Between(1, 33);
  for (int d = 0; d < rank; ++d) {
    if (random.Chance(0.2)) geometry = Reversed(geometry, d);
    if (random.Chance(0.5)) geometry.dims.push_back(d);
  }
  if (geometry.dims.empty()) geometry.dims = {static_cast<int>(random.Between(0, rank - 1))};
  return geometry;
}

Geometry Reversed(Geometry geometry, int dim) {
  if (geometry.strides.empty()) geometry.strides = RowMajorStrides(geometry.shape);
  geometry.offset += (geometry.shape[dim] - 1) * geometry.strides[dim];
  geometry.strides[dim] *= -1;
  return geometry;
}

Geometry Transposed(Geometry geometry) {
  if (geometry.strides.empty()) geometry.strides = RowMajorStrides(geometry.shape);
  std::ranges::reverse(geometry.shape);
  std::ranges::reverse(geometry.strides);
  std::ranges::reverse(geometry.dims);
  for (int& dim : geometry.dims) dim = static_cast<int>(geometry.shape.size()) - 1 - dim;
  return geometry;
}

}  // namespace tensorreduce::tests
