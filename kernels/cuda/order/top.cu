// Top-k of short rows, and the steps that end that of any.

#include <bit>
#include <type_traits>

#include "kernels/cuda/order/walk.cuh"
#include "kernels/order/results.h"

namespace tensorreduce::cuda {
namespace {

// A key with its element's number below it, so that the least is the best.
template <typename Word>
struct Entry {
  using Bits = std::conditional_t<sizeof(Word) == 4, uint64_t, Uint128>;

  __device__ static Entry None() {
    return {~Bits{0} >> (8 * sizeof(Bits) - 8 * sizeof(Word) - 32)};
  }
  __device__ static Entry Of(Word key, unsigned number) { return {Bits{key} << 32 | number}; }
  __device__ Word key() const { return static_cast<Word>(bits >> 32); }
  __device__ unsigned number() const { return static_cast<unsigned>(bits); }

  // Of each `lanes` neighbouring threads.
  __device__ __forceinline__ Entry Best(int lanes) const {
    Entry best = *this;
#pragma unroll
    for (int distance = 1; distance < kWarpThreads && distance < lanes; distance *= 2) {
      const Entry other = Of(__shfl_xor_sync(~0U, best.key(), distance),
                             __shfl_xor_sync(~0U, best.number(), distance));
      if (other.bits < best.bits) best = other;
    }
    return best;
  }

  Bits bits;
};

struct Contest {
  const std::byte* data;
  int count;
  int log_lanes;
  Winners winners;
  Indexer kept;
};

// A row has as many threads as each of those has elements. Each knows its best; the best of them
// wins a place, and then all look for the winning thread's next.
template <typename Reader>
__global__ __launch_bounds__(kBlockThreads) void Tournament(const __grid_constant__ Reader reader,
                                                            const __grid_constant__ Contest args) {
  using Raw = typename Reader::Raw;
  using Word = typename Reader::Word;
  AwaitEarlierKernel();
  const int lanes = 1 << args.log_lanes;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t output = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) >> args.log_lanes;
  // Threads past the end repeat the last row, for the shuffles.
  const Raw* const row = reinterpret_cast<const Raw*>(args.data) +
                         args.kept.Locate(min(output, args.kept.size() - 1)).offset;
  const auto entry = [&](int number) {
    return Entry<Word>::Of(reader.order.Ranked(reader.order.Key(reader.Clean(ToWord(row[number])))),
                           number);
  };
  Entry<Word> own = Entry<Word>::None();
#pragma unroll 8
  for (int number = lane; number < args.count; number += lanes) {
    if (const Entry<Word> next = entry(number); next.bits < own.bits) own = next;
  }
  const int k = args.winners.k;
  Entry<Word> mine = own;
#pragma unroll 1
  for (int place = 0; place < k; ++place) {
    const Entry<Word> winner = own.Best(lanes);
    // Places are written a turn of the threads at a time.
    const int turn = place & (lanes - 1);
    if (turn == lane) mine = winner;
    if ((turn == lanes - 1 || place == k - 1) && lane <= turn && output < args.kept.size()) {
      const int64_t at = output * k + place - turn + lane;
      args.winners.keys.as<Raw>()[at] = FromWord<Raw>(mine.key());
      args.winners.numbers[at] = mine.number();
    }
    if (place == k - 1) break;
    const int owner = winner.number() & (lanes - 1);
    const int number = owner + (lane << args.log_lanes);
    Entry<Word> next = number < args.count ? entry(number) : Entry<Word>::None();
    if (next.bits <= winner.bits) next = Entry<Word>::None();
    next = next.Best(lanes);
    if (lane == owner) own = next;
  }
}

__global__ void Renumber(int64_t entries, const Picking picking, const Winners winners) {
  AwaitEarlierKernel();
  const int64_t at = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (at >= entries) return;
  const int64_t picked = winners.numbers[at];
  const int64_t chunk = picking.chunks[at - at % winners.k + (picked >> picking.log_chunk)];
  winners.numbers[at] =
      chunk << picking.log_chunk | (picked & ((int64_t{1} << picking.log_chunk) - 1));
}

struct Finishing {
  TopResults results;
  const std::byte* data;
  int64_t offset;
  int64_t output_offset;
  int64_t index_offset;
  Winners winners;
  Divisor k;
  Indexer kept;
  Indexer reduced;
};

// A thread for each winner. Unless they are sorted, it counts those that come before its own.
template <typename Raw>
__global__ __launch_bounds__(kBlockThreads) void Finish(const __grid_constant__ Finishing args) {
  AwaitEarlierKernel();
  const int64_t at = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const int64_t output = args.k.Quotient(at);
  if (output >= args.kept.size()) return;
  const int k = args.winners.k;
  const Raw* const keys = args.winners.keys.as<Raw>() + output * k;
  const auto own = static_cast<int>(at - output * k);
  const Raw key = keys[own];
  int place = own;
  if (!args.winners.sorted) {
    place = 0;
#pragma unroll 16
    for (int i = 0; i < k; ++i) place += keys[i] < key || (keys[i] == key && i < own) ? 1 : 0;
  }
  const Place outer = args.kept.Locate(output);
  const Place inner = args.reduced.Locate(args.winners.numbers[at]);
  args.results.Write(args.output_offset + outer.step, place, WideKey(ToWord(key)),
                     args.index_offset + inner.step, args.data,
                     args.offset + outer.offset + inner.offset);
}

}  // namespace

cudaError_t LaunchTournament(const Rows& rows, const Winners& winners, cudaStream_t stream) {
  const int log_lanes = (std::bit_width(static_cast<uint64_t>(rows.count() - 1)) + 1) / 2;
  const Contest args = {rows.data + rows.layout.offset * SizeOf(rows.elements.dtype),
                        static_cast<int>(rows.count()), log_lanes, winners,
                        Indexer(rows.layout.kept)};
  return VisitPlainReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    return StartBlocks(Tournament<Reader>, CeilDiv(rows.outputs() << log_lanes, kBlockThreads),
                       kBlockThreads, 0, stream, reader, args);
  });
}

cudaError_t LaunchRenumber(int64_t outputs, const Picking& picking, const Winners& winners,
                           cudaStream_t stream) {
  const int64_t entries = outputs * winners.k;
  return StartBlocks(Renumber, CeilDiv(entries, kBlockThreads), kBlockThreads, 0, stream, entries,
                     picking, winners);
}

cudaError_t LaunchFinishTop(const Rows& rows, const Top& top, const Winners& winners,
                            const OrderOutput& output, cudaStream_t stream) {
  const Layout& layout = rows.layout;
  const Finishing args = {TopResults(rows.elements, top, output),
                          rows.data,
                          layout.offset,
                          layout.output_offset,
                          layout.index_offset,
                          winners,
                          Divisor(winners.k),
                          Indexer(layout.kept),
                          Indexer(layout.reduced)};
  return VisitPlainReader(rows.elements.AsKeys(), [&]<typename Reader>(const Reader&) {
    return StartBlocks(Finish<typename Reader::Raw>,
                       CeilDiv(rows.outputs() * winners.k, kBlockThreads), kBlockThreads, 0, stream,
                       args);
  });
}

}  // namespace tensorreduce::cuda
