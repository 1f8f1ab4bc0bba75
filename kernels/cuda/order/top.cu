// Top-k of short rows, and the steps that end that of any.

#include <bit>

#include "kernels/cuda/order/walk.cuh"
#include "kernels/order/results.h"

namespace tensorreduce::cuda {
namespace {

// Some neighbouring threads of a warp, whose count is a power of two.
class Team {
 public:
  __device__ explicit Team(int lanes)
      : lanes_(lanes), first_(threadIdx.x % kWarpThreads & -lanes) {}

  template <typename Word>
  __device__ __forceinline__ Word Least(Word x) const {
#pragma unroll
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      if (distance < kWarpThreads / 2 || lanes_ == kWarpThreads)
        x = min(x, __shfl_xor_sync(kWholeWarp, x, distance & (lanes_ - 1)));
    }
    return x;
  }
  // A bit for each lane.
  __device__ __forceinline__ unsigned Ballot(bool vote) const {
    return __ballot_sync(kWholeWarp, vote) >> first_ & kWholeWarp >> (kWarpThreads - lanes_);
  }
  __device__ __forceinline__ unsigned From(int lane, unsigned x) const {
    return __shfl_sync(kWholeWarp, x, first_ + lane);
  }

 private:
  int lanes_;
  int first_;
};

constexpr unsigned kNone = ~0U;

template <typename Word>
struct Entry {
  Word key = ~Word{0};
  unsigned number = kNone;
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
  const auto key_of = [&](Raw raw) {
    return reader.order.Ranked(reader.order.Key(reader.Clean(ToWord(raw))));
  };
  // From the last element to the first, so that the first of equal ones stays.
  Entry<Word> own;
#pragma unroll 8
  for (int number = lane + ((args.count - 1 - lane) >> args.log_lanes << args.log_lanes);
       number >= 0; number -= lanes) {
    if (const Word key = key_of(row[number]); key <= own.key)
      own = {key, static_cast<unsigned>(number)};
  }
  const int k = args.winners.k;
  const Team team(lanes);
  Entry<Word> mine = own;
#pragma unroll 1
  for (int place = 0; place < k; ++place) {
    Entry<Word> winner = {team.Least(own.key)};
    const unsigned holders = team.Ballot(own.key == winner.key);
    winner.number = __any_sync(kWholeWarp, (holders & (holders - 1)) != 0)
                        ? team.Least(own.key == winner.key ? own.number : kNone)
                        : team.From(__ffs(holders) - 1, own.number);
    // Places are written a turn of the threads at a time.
    const int turn = place & (lanes - 1);
    if (turn == lane) mine = winner;
    if ((turn == lanes - 1 || place == k - 1) && lane <= turn && output < args.kept.size()) {
      const int64_t at = output * k + place - turn + lane;
      args.winners.keys.as<Raw>()[at] = FromWord<Raw>(mine.key);
      args.winners.numbers[at] = mine.number;
    }
    if (place == k - 1) break;
    const unsigned owner = winner.number & (lanes - 1);
    const unsigned number = owner + (lane << args.log_lanes);
    const Word key = key_of(row[min(number, args.count - 1U)]);
    const bool left =
        number < args.count && (key > winner.key || (key == winner.key && number > winner.number));
    const Word next = team.Least(left ? key : ~Word{0});
    const unsigned found = team.Ballot(left && key == next);
    if (lane == owner)
      own = {next, found == 0 ? kNone : owner + ((__ffs(found) - 1) << args.log_lanes)};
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
