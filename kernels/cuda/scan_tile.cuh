// Moves a scan's tile between global and shared memory. In shared memory each column lies in one
// piece, so that a thread's run of it is consecutive.

#ifndef TENSORREDUCE_KERNELS_CUDA_SCAN_TILE_CUH_
#define TENSORREDUCE_KERNELS_CUDA_SCAN_TILE_CUH_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/ops/reducer.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce::cuda {

// How the matrix lies in the input or the output.
struct ScanSide {
  // `member` picks the stride or the step of a Dim.
  ScanSide(const ScanPlan::Gpu& plan, int64_t offset, int64_t Dim::* member, bool down,
           int element_bytes)
      : offset(offset),
        row_stride(plan.rows[0].*member),
        element_bytes(element_bytes),
        element_jump_bytes(kBlockThreads / plan.tile_columns * row_stride * element_bytes),
        down(down) {
    const int64_t vector = kVectorBytes / element_bytes;
    const Dim& columns = plan.columns[0];
    const bool contiguous = plan.rows.size() == 1 && plan.columns.size() == 1 &&
                            (columns.size == 1 || columns.*member == 1) && offset % vector == 0;
    const bool within_rows = columns.size % vector == 0 && row_stride % vector == 0;
    const bool across_rows = columns.size == plan.tile_columns && row_stride == columns.size &&
                             plan.tile_rows * columns.size % vector == 0;
    vectors = contiguous && (within_rows || across_rows);
    if (vectors) vector_jump = kBlockThreads * vector / plan.tile_columns * row_stride;
  }

  int64_t offset;
  int64_t row_stride;
  int element_bytes;
  // From one of a thread's elements to its next.
  int64_t element_jump_bytes;
  // Neighbouring threads take neighbouring rows, not columns.
  bool down;
  // Tiles consist of aligned vectors.
  bool vectors;
  // From one of a thread's vectors to its next.
  int64_t vector_jump = 0;
};

struct ScanMatrix {
  explicit ScanMatrix(const ScanPlan::Gpu& plan)
      : tile_rows(plan.tile_rows),
        strips(CeilDiv(SizeOf(plan.columns), plan.tile_columns)),
        tiles(CeilDiv(SizeOf(plan.rows), plan.tile_rows)),
        log_columns(std::countr_zero(static_cast<unsigned>(plan.tile_columns))),
        log_threads(std::countr_zero(unsigned{kBlockThreads}) - log_columns),
        pitch(((ScanRun(plan.result_bytes) + 1) << log_threads) + (kWarpThreads >> log_columns)),
        rows(plan.rows),
        columns(plan.columns) {
    for (int j = 0; j < kVectorBytes; ++j)
      spacing[j] = j % plan.tile_columns * pitch + j / plan.tile_columns;
  }

  int tile_rows;
  // Tiles across, and down.
  unsigned strips;
  unsigned tiles;
  // Columns in a tile, and threads to a column.
  int log_columns;
  int log_threads;
  // Slots from one column to the next.
  int pitch;
  // From the slot of a vector's first element to that of its j-th.
  int spacing[kVectorBytes];
  Indexer rows;
  Indexer columns;
};

// This block's tile. A slot holds an element, as a Run wants it, and later its result.
template <typename Slot, int kRun>
class ScanTile {
 public:
  // Padded after each run and each column, against bank conflicts.
  static constexpr int kSlots = kBlockThreads * (kRun + 1) + kWarpThreads;

  __device__ ScanTile(const ScanMatrix& matrix, unsigned block, Slot* slots)
      : matrix(matrix),
        index(block / matrix.strips),
        first_column(int64_t{block % matrix.strips} << matrix.log_columns),
        first_row(int64_t{index} * matrix.tile_rows),
        rows(min(matrix.rows.size() - first_row, int64_t{matrix.tile_rows})),
        slots_(slots) {}

  __device__ Slot& At(unsigned column, unsigned row) const {
    return slots_[column * matrix.pitch + row + row / kRun];
  }
  __device__ bool HasColumn(int column) const {
    return first_column + column < matrix.columns.size();
  }

  template <typename R>
  __device__ __forceinline__ void Load(const R& reducer, const ScanSide& side,
                                       const std::byte* input) const {
    using T = typename R::Element;
    if constexpr (!requires { reducer.Load(input, 0); }) {
      if (InVectors<T>(side)) return LoadVectors(side, reinterpret_cast<const T*>(input));
    }
    if (!matrix.rows.is_linear()) {
      return ForEachScattered<&Place::offset>(
          side, [&](int64_t offset, Slot& slot) { slot = LoadWord(reducer, input, offset); });
    }
    Slot loaded[kRun] = {};
    ForEachElement<&Place::offset>(side, input,
                                   [&](int i, bool within, const std::byte* element, Slot&) {
                                     if (within) loaded[i] = LoadWord(reducer, element, 0);
                                   });
    ForEachElement<&Place::offset>(
        side, input, [&](int i, bool, const std::byte*, Slot& slot) { slot = loaded[i]; });
  }

  // Starts the tile on its way to the L2 cache.
  template <typename T>
  __device__ __forceinline__ void Prefetch(const ScanSide& side, const T* input) const {
    if (!InVectors<T>(side)) return;
    ForEachVector(side, input, [&](int, bool within, const T* elements, Slot*) {
      if (within) asm volatile("prefetch.global.L2 [%0];" : : "l"(elements));
    });
  }

  template <typename Result>
  __device__ __forceinline__ void Store(const ScanSide& side, Result* output) const {
    if (!matrix.rows.is_linear()) {
      return ForEachScattered<&Place::step>(
          side, [&](int64_t offset, Slot& slot) { output[offset] = FromWord<Result>(slot); });
    }
    if (!InVectors<Result>(side)) {
      return ForEachElement<&Place::step>(side, reinterpret_cast<std::byte*>(output),
                                          [&](int, bool within, std::byte* result, Slot word) {
                                            if (within)
                                              *reinterpret_cast<Result*>(result) =
                                                  FromWord<Result>(word);
                                          });
    }
    constexpr int kVector = kVectorBytes / sizeof(Result);
    ForEachVector(side, output, [&](int, bool within, Result* results, const Slot* first) {
      struct alignas(kVectorBytes) {
        Result elements[kVector];
      } vector;
#pragma unroll
      for (int j = 0; j < kVector; ++j)
        vector.elements[j] = FromWord<Result>(first[j == 0 ? 0 : matrix.spacing[j]]);
      if (within) *reinterpret_cast<uint4*>(results) = std::bit_cast<uint4>(vector);
    });
  }

  const ScanMatrix& matrix;
  const unsigned index;
  const int64_t first_column;
  const int64_t first_row;
  const unsigned rows;

 private:
  // The last tile may end within a vector.
  template <typename T>
  __device__ bool InVectors(const ScanSide& side) const {
    return side.vectors && (rows << matrix.log_columns) % (kVectorBytes / sizeof(T)) == 0;
  }

  // Calls `visit(i, within, address, first slot)` for this thread's i-th vector. Its slots exist
  // even when it is not `within` the tile, and using them regardless is cheaper than a branch.
  template <typename T, typename Visitor>
  __device__ __forceinline__ void ForEachVector(const ScanSide& side, T* buffer,
                                                const Visitor& visit) const {
    constexpr int kVector = kVectorBytes / sizeof(T);
    const unsigned column = threadIdx.x * kVector & ((1 << matrix.log_columns) - 1);
    if (!HasColumn(column)) return;
    const unsigned jump = kBlockThreads * kVector >> matrix.log_columns;
    unsigned row = threadIdx.x * kVector >> matrix.log_columns;
    T* next = buffer + side.offset + (first_row + row) * side.row_stride + first_column + column;
    Slot* const top = &At(column, 0);
#pragma unroll
    for (int i = 0; i < kRun / kVector; ++i, row += jump, next += side.vector_jump) {
      Slot* const first = top + row + row / kRun;
      visit(i, row < rows, next, first);
    }
  }

  template <typename T>
  __device__ __forceinline__ void LoadVectors(const ScanSide& side, const T* input) const {
    constexpr int kVector = kVectorBytes / sizeof(T);
    Vector<T, kVector> loaded[kRun / kVector] = {};
    ForEachVector(side, input, [&](int i, bool within, const T* elements, Slot*) {
      if (within) loaded[i] = Vector<T, kVector>::Load(elements);
    });
    ForEachVector(side, input, [&](int i, bool, const T*, Slot* first) {
#pragma unroll
      for (int j = 0; j < kVector; ++j) first[j == 0 ? 0 : matrix.spacing[j]] = loaded[i].Word(j);
    });
  }

  // This thread's column and first row, when elements move one by one.
  __device__ uint2 FirstElement(const ScanSide& side) const {
    if (side.down)
      return {threadIdx.x >> matrix.log_threads, threadIdx.x & ((1 << matrix.log_threads) - 1)};
    return {threadIdx.x & ((1 << matrix.log_columns) - 1), threadIdx.x >> matrix.log_columns};
  }

  // As ForEachVector, for single elements. The rows must be linear.
  template <int64_t Place::* kOffset, typename Byte, typename Visitor>
  __device__ __forceinline__ void ForEachElement(const ScanSide& side, Byte* buffer,
                                                 const Visitor& visit) const {
    auto [column, row] = FirstElement(side);
    if (!HasColumn(column)) return;
    Byte* next = buffer + (side.offset + matrix.columns.Locate(first_column + column).*kOffset +
                           (first_row + row) * side.row_stride) *
                              side.element_bytes;
    Slot* const top = &At(column, 0);
#pragma unroll
    for (int i = 0; i < kRun;
         ++i, row += 1 << matrix.log_threads, next += side.element_jump_bytes) {
      visit(i, row < rows, next, top[row + row / kRun]);
    }
  }

  // Calls `visit(offset, slot)` for each of this thread's elements, however the rows lie.
  template <int64_t Place::* kOffset, typename Visitor>
  __device__ __forceinline__ void ForEachScattered(const ScanSide& side,
                                                   const Visitor& visit) const {
    auto [column, row] = FirstElement(side);
    if (!HasColumn(column)) return;
    const int64_t top = side.offset + matrix.columns.Locate(first_column + column).*kOffset;
#pragma unroll 1
    for (; row < rows; row += 1 << matrix.log_threads) {
      visit(top + matrix.rows.Locate(first_row + row).*kOffset, At(column, row));
    }
  }

  Slot* const slots_;
};

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_SCAN_TILE_CUH_
