// The cell of approx_quantile: a list of its elements' codes while they are few, and then a count
// for each code near the greatest. Either depends only on which elements joined, not on their
// order.

#ifndef TENSORREDUCE_KERNELS_STATE_SKETCH_CELL_H_
#define TENSORREDUCE_KERNELS_STATE_SKETCH_CELL_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tensorreduce {

// For cells of so many elements, NaNs included.
int SketchBytes(int64_t count);

// Codes are those of order/sketch.h.
class SketchCell {
 public:
  using Buckets = std::vector<std::pair<int, int64_t>>;

  // It lies at `cell`, which is aligned to 8.
  SketchCell(std::byte* cell, int bytes) : cell_(cell), bytes_(bytes) {}

  void Clear();
  // The cell is of a size for all that it will get.
  void Add(int code, int64_t count);

  // The codes that have elements, in order, with their counts.
  static void Read(const std::byte* cell, int bytes, Buckets& buckets);
  // Whether stored bytes can be a cell of so many elements.
  static bool IsValid(const std::byte* cell, int64_t count);

 private:
  std::byte* cell_;
  int bytes_;
  // Of a list, or -1 before it is known.
  int used_ = -1;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_SKETCH_CELL_H_
