// The scan kernel, which takes one pass (see scan_plan.h).
//
// A block stages a tile in shared memory. Each thread totals a part of one sequence, the totals are
// scanned across threads and tiles, and each thread then scans its part from that prefix.

#include <type_traits>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/look_back.cuh"
#include "kernels/cuda/staging.cuh"
#include "kernels/ops/families.h"

namespace tensorreduce::cuda {
namespace {

using enum ScanPlan::Gpu::Axis;

// What one position of an axis moves: bytes among the staged elements and results, and the number
// of a sequence.
struct Moves {
  int element;
  int result;
  int64_t ordinal;
};

struct Args {
  const std::byte* input;
  std::byte* output;
  Bounds bounds;
  int element_bytes;
  Place first;
  // From a sequence's first position in the output to its place in a carry.
  int64_t to_ordinal;
  ScanCarry carry;
  ScanNodes nodes;
  Stager load;
  Stager store;
  // The results replace the elements.
  bool in_place;
  // Blocks count the lines first.
  Divisor lines;
  unsigned tiles;
  Cut cuts[3];
  Moves moves[3];
  SmallDivisor columns;
  SmallDivisor sequences;
  SmallDivisor parts;
  int part_rows;
  bool parts_first;
  int radix;
  bool exclusive;
  // Inclusive, with no carry and no NaNs to skip.
  bool plain;
  Indexer outer;
};

struct Tile {
  // In its line.
  unsigned number;
  unsigned line;
  // Of its first sequence.
  int64_t ordinal;
  int sizes[3];
  bool within;
  Extent in;
  Extent out;
};

__device__ __forceinline__ Tile FindTile(const Args& args, int result_bytes) {
  Tile tile;
  tile.number = args.lines.Quotient(blockIdx.x);
  tile.line = blockIdx.x - tile.number * args.lines.value();
  Place place = args.first;
  int64_t rest = tile.line;
  tile.sizes[kColumns] = args.cuts[kColumns].Take(rest, place);
  tile.sizes[kSlabs] = args.cuts[kSlabs].Take(rest, place);
  const Place outer = args.outer.Locate(rest);
  place = {place.offset + outer.offset, place.step + outer.step};
  tile.ordinal = place.step + args.to_ordinal;
  rest = tile.number;
  tile.sizes[kRows] = args.cuts[kRows].Take(rest, place);
  tile.in = args.load.Measure(tile.sizes, args.input + place.offset * args.element_bytes);
  tile.within = args.load.IsWithin(tile.in, args.bounds);
  tile.out = args.store.Measure(tile.sizes, args.output + place.step * result_bytes);
  if (args.in_place) {
    tile.out.first = tile.in.first;
    tile.out.origin = tile.in.origin;
  }
  return tile;
}

// The parts of a tile's sequences that are one thread's.
class Parts {
 public:
  __device__ __forceinline__ Parts(const Args& args, const Tile& tile, uint4* shared)
      : args_(args) {
    const SmallDivisor& fastest = args.parts_first ? args.parts : args.sequences;
    const int slow = fastest.Quotient(threadIdx.x);
    const int fast = threadIdx.x - slow * fastest.value();
    part = args.parts_first ? fast : slow;
    sequence = args.parts_first ? slow : fast;
    const int row = part * args.part_rows;
    rows = min(tile.sizes[kRows] - row, args.part_rows);
    columns_ = tile.sizes[kColumns];
    end_ = rows > 0 ? (tile.sizes[kSlabs] - 1) * args.columns.value() + columns_ : 0;
    elements_ =
        reinterpret_cast<std::byte*>(shared) + tile.in.first + row * args.moves[kRows].element;
    results_ =
        reinterpret_cast<std::byte*>(shared) + tile.out.first + row * args.moves[kRows].result;
  }

  // Calls `visit(first element, first result, ordinal within the tile)` for each. Only a tile whose
  // sequences are whole and unshared has more of them than threads.
  template <typename Visitor>
  __device__ __forceinline__ void ForEach(const Visitor& visit) const {
#pragma unroll 1
    for (int i = sequence; i < end_; i += kBlockThreads) {
      const int slab = args_.columns.Quotient(i);
      const int column = i - slab * args_.columns.value();
      const auto sum = [&](auto member) {
        return column * (args_.moves[kColumns].*member) + slab * (args_.moves[kSlabs].*member);
      };
      if (column < columns_)
        visit(elements_ + sum(&Moves::element), results_ + sum(&Moves::result),
              sum(&Moves::ordinal));
    }
  }

  // The first sequence, which part of it, and that part's length.
  int sequence;
  int part;
  int rows;

 private:
  const Args& args_;
  int columns_;
  int end_;
  const std::byte* elements_;
  std::byte* results_;
};

// Calls `work(reducer, std::true_type())` for a plain scan, where the options would cost as many
// instructions as the arithmetic, and otherwise gives it false.
template <typename R, typename Work>
__device__ __forceinline__ void Specialize(const R& reducer, const Args& args, const Work& work) {
  if constexpr (sizeof(typename R::Partial) <= 8) {
    if (args.plain) {
      R plain = reducer;
      if constexpr (requires { plain.skip_nan; }) plain.skip_nan = false;
      if constexpr (requires { plain.key().abs; }) __builtin_assume(!plain.key().abs);
      return work(plain, std::true_type());
    }
  }
  work(reducer, std::false_type());
}

// Calls `visit(run)` on `rows` elements, several at a time.
template <bool kPlain, typename R, typename Visitor>
__device__ __forceinline__ void Walk(const R& reducer, const std::byte* next, int pitch, int rows,
                                     const Visitor& visit) {
  const auto step = [&]<int N>() {
    Run<typename R::Element, N> run;
#pragma unroll
    for (int i = 0; i < N; ++i, next += pitch) run.words[i] = LoadWord(reducer, next, 0);
    visit(run);
  };
  constexpr int kRun = kPlain ? 8 : 4;
#pragma unroll 1
  for (; rows >= kRun; rows -= kRun) step.template operator()<kRun>();
  if constexpr (kPlain) {
#pragma unroll 1
    for (; rows >= 2; rows -= 2) step.template operator()<2>();
  }
#pragma unroll 1
  for (; rows > 0; --rows) step.template operator()<1>();
}

// What precedes this thread's part in the tiles of its line, given the part's `total`.
template <typename R>
__device__ __forceinline__ typename R::Partial Prefix(const R& reducer, const Args& args,
                                                      const Tile& tile, int sequence, int part,
                                                      typename R::Partial total) {
  using Partial = typename R::Partial;
  __shared__ Partial totals[kBlockThreads];
  const int parts = args.parts.value();
  const int sequences = args.sequences.value();
  const int gap = args.parts_first ? 1 : sequences;
  const auto of_last_part = [&](int some) -> Partial& {
    return totals[args.parts_first ? some * parts + parts - 1 : (parts - 1) * sequences + some];
  };

  totals[threadIdx.x] = total;
  __syncthreads();
#pragma unroll 1
  for (int distance = 1; distance < parts; distance *= 2) {
    if (part >= distance) total = reducer.Combine(totals[threadIdx.x - distance * gap], total);
    __syncthreads();
    totals[threadIdx.x] = total;
    __syncthreads();
  }
  const Partial prefix = part > 0 && part < parts ? totals[threadIdx.x - gap] : reducer.Identity();
  if (args.radix == 0) return prefix;

  // Whole warps look back, and lanes past the end repeat the last sequence.
  const int log_radix = __ffs(args.radix) - 1;
  if ((threadIdx.x & ~(kWarpThreads - 1U)) >> log_radix < sequences) {
    const int wanted = threadIdx.x >> log_radix;
    const bool owns = wanted < sequences && (~threadIdx.x & (args.radix - 1)) == 0;
    if (owns) total = of_last_part(wanted);
    auto* const nodes = reinterpret_cast<Node<Partial>*>(args.nodes.memory) +
                        int64_t{tile.line} * sequences + min(wanted, sequences - 1);
    const TileInLine at = {args.nodes.epoch, tile.number, args.tiles};
    if (args.radix > 1) {
      total = LookBack(reducer, nodes, args.lines.value() * sequences, args.radix, at, owns, total);
    } else if (owns) {
      total = FollowChain(reducer, *nodes, at, total);
    }
    if (owns) of_last_part(wanted) = total;
  }
  __syncthreads();
  return reducer.Combine(of_last_part(min(sequence, sequences - 1)), prefix);
}

// `empty` is the first result of an exclusive scan.
template <typename R>
__global__ __launch_bounds__(kBlockThreads,
                             Resident(kTileBlocks)) void Scan(const __grid_constant__ R reducer,
                                                              const __grid_constant__ Args args,
                                                              const typename R::Result empty) {
  using Partial = typename R::Partial;
  using Result = typename R::Result;
  uint4* const shared = StagedBytes();
  const Tile& tile = OnceForBlock([&] { return FindTile(args, sizeof(Result)); });
  AwaitEarlierKernel();
  args.load.CopyIn(tile.in, tile.within, args.bounds, shared);

  const Parts own(args, tile, shared);
  const int pitch = args.moves[kRows].element;
  Partial prefix = reducer.Identity();
  if (args.parts.value() > 1 || args.radix > 0) {
    Specialize(reducer, args, [&](const R& op, auto plain) {
      own.ForEach([&](const std::byte* elements, std::byte*, int64_t) {
        Walk<plain>(op, elements, pitch, own.rows,
                    [&](const auto& run) { op.Fold(prefix, run, {}); });
      });
    });
    prefix = Prefix(reducer, args, tile, own.sequence, own.part, prefix);
  }
  Specialize(reducer, args, [&](const R& op, auto plain) {
    const ScanCarry carry = plain ? ScanCarry{} : args.carry;
    const bool exclusive = !plain && args.exclusive;
    own.ForEach([&](const std::byte* elements, std::byte* next, int64_t ordinal) {
      Partial total = prefix;
      if (carry.in != nullptr)
        total =
            op.Combine(reinterpret_cast<const Partial*>(carry.in)[tile.ordinal + ordinal], total);
      Result previous = empty;
      if (exclusive && (carry.in != nullptr || tile.number > 0 || own.part > 0))
        previous = op.Finish(total);
      Walk<plain>(op, elements, pitch, own.rows,
                  [&]<int N>(const Run<typename R::Element, N>& run) {
#pragma unroll
                    for (int i = 0; i < N; ++i, next += args.moves[kRows].result) {
                      [[maybe_unused]] const Partial before = total;
                      op.Fold(total, run.template Part<1>(i), {});
                      if constexpr (R::kOverflows) {
                        if (!op.Fits(exclusive ? before : total) && carry.overflowed != nullptr)
                          *carry.overflowed = 1;
                      }
                      const Result result = op.Finish(total);
                      *reinterpret_cast<Result*>(next) = exclusive ? previous : result;
                      previous = result;
                    }
                  });
      if (carry.out != nullptr && tile.number + 1 == args.tiles &&
          own.part * args.part_rows + own.rows == tile.sizes[kRows]) {
        reinterpret_cast<Partial*>(carry.out)[tile.ordinal + ordinal] = total;
      }
    });
  });
  __syncthreads();
  args.store.CopyOut<Result>(tile.out, shared);
}

}  // namespace

template <typename Ops>
cudaError_t LaunchScan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                       ScanCarry carry, ScanNodes nodes, cudaStream_t stream) {
  return VisitReducer<Ops>(plan.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kScans) {
      const ScanPlan::Gpu& gpu = plan.gpu;
      const Dim& rows = gpu.dims[kRows];
      const int element_bytes = SizeOf(plan.spec.dtype);
      constexpr int kResultBytes = sizeof(typename R::Result);
      const auto cut = [&](int axis) { return Cut(gpu.dims[axis], gpu.load.axes[axis].size); };
      const auto moves = [&](int axis) {
        return Moves{gpu.load.axes[axis].pitch * element_bytes,
                     gpu.store.axes[axis].pitch * kResultBytes,
                     axis == kRows ? 0 : gpu.dims[axis].step};
      };
      const Args args{.input = input,
                      .output = output,
                      .bounds = Bounds(input, plan.layout, element_bytes),
                      .element_bytes = element_bytes,
                      .first = {plan.layout.offset, plan.layout.output_offset},
                      .to_ordinal = std::min<int64_t>((rows.size - 1) * rows.step, 0),
                      .carry = carry,
                      .nodes = nodes,
                      .load = Stager(gpu.load, element_bytes),
                      .store = Stager(gpu.store, kResultBytes, gpu.load.bytes),
                      .in_place = gpu.store.bytes == 0,
                      .lines = Divisor(gpu.lines()),
                      .tiles = static_cast<unsigned>(gpu.tiles()),
                      .cuts = {cut(kRows), cut(kColumns), cut(kSlabs)},
                      .moves = {moves(kRows), moves(kColumns), moves(kSlabs)},
                      .columns = SmallDivisor(gpu.load.axes[kColumns].size),
                      .sequences = SmallDivisor(gpu.sequences()),
                      .parts = SmallDivisor(gpu.parts),
                      .part_rows = gpu.part_rows,
                      .parts_first = gpu.parts_first,
                      .radix = gpu.radix,
                      .exclusive = plan.exclusive,
                      .plain = !plan.exclusive && !plan.spec.skip_nan && carry.in == nullptr &&
                               carry.out == nullptr,
                      .outer = Indexer(plan.layout.kept, 2)};
      return Start(Scan<R>, gpu.lines() * gpu.tiles(), Split{}, gpu.shared_bytes(), stream, reducer,
                   args, ScanIdentity<R>(plan.spec));
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchScan<TR_FAMILY>(const ScanPlan&, const std::byte*, std::byte*, ScanCarry,
                                           ScanNodes, cudaStream_t);

}  // namespace tensorreduce::cuda
