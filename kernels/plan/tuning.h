// The sizes and thresholds that the planner works with. None changes what a result must be. The
// GPU's were measured on an H100 with the random cases, the suite and the sweep of
// docs/performance.md.

#ifndef TENSORREDUCE_KERNELS_PLAN_TUNING_H_
#define TENSORREDUCE_KERNELS_PLAN_TUNING_H_

#include <algorithm>
#include <cstdint>

namespace tensorreduce {

// Compiled into the kernels.
inline constexpr int kBlockThreads = 256;
inline constexpr int kWarpThreads = 32;
inline constexpr int kVectorBytes = 16;
// What a GPU's memory reads or writes at a time.
inline constexpr int64_t kSectorBytes = 32;
inline constexpr int kLineBytes = 128;
// Vectors that a thread of the rows kernel loads before it folds any.
inline constexpr int kRowLoads = 4;
// Elements that a thread of the strided kernel loads before it folds any.
inline constexpr int kStridedLoads = 8;

// The neighbouring outputs that a thread of the columns kernel holds: a vector's worth, if their
// partials fit in 32 registers.
constexpr int ColumnsPerThread(int element_bytes, int partial_bytes) {
  int columns = std::min(kVectorBytes / element_bytes, 8);
  while (columns * partial_bytes > 128) columns /= 2;
  return columns;
}

// The blocks that each kernel's registers must leave room for on a multiprocessor. With three,
// the columns kernel spills 32 registers of partials: 82% of the roof against 91% for a float16
// std.
constexpr int RowBlocks(int partial_bytes) { return partial_bytes > 48 ? 3 : 4; }
// For the scan kernel too.
inline constexpr int kTileBlocks = 5;
constexpr int ColumnBlocks(int element_bytes, int partial_bytes) {
  return ColumnsPerThread(element_bytes, partial_bytes) * partial_bytes > 64 ? 2 : 3;
}

// The most words of a Recount, and what a block of the recount kernel hands on when it shares its
// outputs with others.
inline constexpr int kRecountPartWords = 384;

// The most outputs in one CPU task. Their partials stay in cache, and on the stack.
inline constexpr int64_t kCpuTaskOutputs = 2048;

// A shorter row is not worth the joining of its lanes, and is transposed with its neighbours.
inline constexpr int64_t kCpuRowBytes = 1024;
// What is transposed at a time. It holds at least one element of each of a task's outputs.
inline constexpr int64_t kCpuTurnedBytes = 16 << 10;

struct Tuning {
  // Splitting. Each cost is the bytes that the whole device could have read in that time. A wave
  // of blocks costs more when its partials are large.
  int64_t row_wave_cost = 1 << 20;
  int64_t heavy_row_wave_cost = 4 << 20;
  int64_t column_wave_cost = 4 << 20;
  int64_t heavy_column_wave_cost = 12 << 20;
  int64_t second_pass_cost = 8 << 20;
  // For each byte of the partials that it merges.
  int64_t merged_byte_cost = 3;
  int64_t min_block_bytes = 16 << 10;
  // With overlapping or broadcast dims, a small input could need a vast number of partials. The
  // strategies that write several for every output decline beyond this.
  int64_t max_scratch_bytes = 256 << 20;

  // A pass that writes a partial for each element of a slab must read this many times their bytes.
  int64_t min_bytes_per_partial_byte = 12;

  // Rows.
  int64_t row_vectors_per_thread = 16;
  int64_t heavy_row_vectors_per_thread = 32;
  int64_t min_row_vectors_for_lines = 96;
  // Shorter rows among many reduced dims are read as columns, and joined in the second pass.
  int64_t short_segment_bytes = 400;

  // Columns.
  int64_t column_lanes = 64;
  int64_t min_column_block_bytes = 8 << 10;
  // Below this, the longest of several reduced dims makes a better run than a contiguous one.
  int64_t min_folded_run_bytes = 64 << 10;
  int64_t max_folded_gap_bytes = 48;
  int64_t min_column_rows_per_thread = 64;

  // Tiles. At most 40 KiB, to leave room for padding within 48 KiB of shared memory.
  int64_t tile_bytes = 40 << 10;
  // Longer rows share a run among more threads, whose large partials are slow to join.
  int64_t max_tile_row_bytes = 1040;
  int64_t max_heavy_tile_row_bytes = 640;
  // Instruction slots to combine or finish a partial, for each of its bytes.
  int64_t tile_partial_cost = 4;
  // A narrow slab up to this size is cut into tiles, being too little work for a block of columns.
  int64_t max_cut_slab_bytes = 128 << 10;
  int64_t max_cut_slab_partial_bytes = 2 << 10;
  // The columns kernel needs more rows to pay for its partials when elements are 1 or 2 bytes.
  int64_t max_tile_rows = 129;
  int64_t max_tile_rows_of_narrow_elements = 320;
  int64_t min_column_rows = 24;
  int64_t min_heavy_column_rows = 48;
  int64_t max_tiny_run = 15;

  // A float64 result needs its bracket to close, which it seldom does for many elements.
  int64_t max_bracketed_float64 = 64;

  // Recounts. Up to this size, one is quicker than a pass and a second launch.
  int64_t max_recount_alone_bytes = 4 << 10;
  int64_t min_recount_part = 4096;
  int recount_blocks = 3;
  // With more than one output in this many in doubt, all are recounted.
  int64_t outputs_per_doubt = 64;

  // Scans, as bytes that the device could have moved in that time: for a tile, each row of a
  // thread, each piece copied, and each level of a look-back and each byte that it awaits.
  int64_t scan_tile_cost = 6 << 10;
  int64_t scan_step_cost = 64;
  int64_t scan_piece_cost = 96;
  int64_t scan_level_cost = 2 << 10;
  int64_t scan_node_cost = 16;
  // What each multiprocessor moves while a tile of a chain hands on its total.
  int64_t scan_link_cost = 96 << 10;

  // CPU. Tasks depend on the shape alone, so that results don't depend on the thread count.
  int64_t cpu_task_elements = 1 << 18;
  int64_t cpu_tasks = 128;
  int64_t cpu_scan_tasks = 32;
  // From this many rows on, a slab of a few columns is read where it lies.
  int64_t cpu_narrow_rows = 1024;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_TUNING_H_
