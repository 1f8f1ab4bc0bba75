// A block, of one warp or many, finds ranks in a contiguous row by counting a digit of its keys at
// a time in shared memory. The first keys stay in registers, and the rest are read again from the
// cache.

#include <bit>

#include "kernels/cuda/order/walk.cuh"

namespace tensorreduce::cuda {
namespace {

constexpr int kMostThreads = 1024;
// Keys that a thread holds, and counters that it scans.
constexpr int kHeld = 16;
constexpr int kScanned = 8;
constexpr int kMostScanners = 256;

struct Args {
  const std::byte* data;
  int count;
  const int64_t* lengths;
  bool skip_nan;
  Ranking ranking;
  Found found;
  Winners winners;
  Indexer kept;
};

template <typename Word>
struct Neighbours {
  Word lower;
  Word upper;
  // Keys that are less than `lower`.
  int below;
};

template <typename Reader, bool kRanked>
class Row {
 public:
  using Raw = typename Reader::Raw;
  using Word = typename Reader::Word;

  __device__ __forceinline__ Row(const Reader& reader, const Args& args)
      : count(args.lengths != nullptr ? static_cast<int>(args.lengths[blockIdx.x]) : args.count),
        reader_(reader),
        each_(Share(count)),
        first_(threadIdx.x / kWarpThreads * kWarpThreads * each_ + threadIdx.x % kWarpThreads),
        own_(min(max((count - first_ + kWarpThreads - 1) >> 5, 0), each_)),
        row_(reinterpret_cast<const Raw*>(args.data) + args.kept.Locate(blockIdx.x).offset +
             first_) {
    Raw raw[kHeld] = {};
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (i < own_) raw[i] = row_[i * kWarpThreads];
    }
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held_[i] = i < own_ ? KeyOf(raw[i]) : ~Word{0};
    if (threadIdx.x < scanners())
      Counters()[2 * threadIdx.x] = Counters()[2 * threadIdx.x + 1] = {};
    __syncthreads();
  }

  // Calls `visit(key, number)`. Each warp has a stretch of the row, and goes through it in order
  // and in step. Past the row's end it may visit the greatest word.
  template <typename Visitor>
  __device__ __forceinline__ void ForEach(const Visitor& visit) const {
#pragma unroll
    for (int first = 0; first < kHeld; first += 4) {
      if (first >= each_) return;
#pragma unroll
      for (int i = first; i < first + 4; ++i) visit(held_[i], first_ + i * kWarpThreads);
    }
#pragma unroll 1
    for (int first = kHeld; first < each_; first += 4) {
      Raw raw[4] = {};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i < own_) raw[i] = row_[(first + i) * kWarpThreads];
      }
#pragma unroll
      for (int i = 0; i < 4; ++i)
        visit(first + i < own_ ? KeyOf(raw[i]) : ~Word{0}, first_ + (first + i) * kWarpThreads);
    }
  }

  __device__ __forceinline__ int CountNumbers() const {
    __shared__ int total;
    if (reader_.order.span == reader_.order.all) return count;
    int numbers = 0;
    ForEach([&](Word key, int) { numbers += reader_.order.IsNan(key) ? 0 : 1; });
    if (threadIdx.x == 0) total = 0;
    // A thread has a NaN if fewer of its keys are numbers than lie in the row.
    if (__syncthreads_or(numbers < own_) == 0) return count;
    atomicAdd(&total, numbers);
    __syncthreads();
    return total;
  }

  // The key of `rank`, and if it is `wanted` that of the next.
  __device__ __forceinline__ Neighbours<Word> Find(int rank, bool wanted) const {
    const int most_bits = 31 - __clz(scanners() * kScanned);
    auto* const counters = reinterpret_cast<unsigned*>(Counters());
    Word prefix = 0;
    int shift = Ordering<Word>::kBits;
    Bin bin = {.rank = rank};
    do {
      const int bits = min(most_bits, shift - kSpareBits<Raw>);
      shift -= bits;
      ForEach([&](Word key, int) {
        const Word digit = (key - prefix) >> shift;
        if (digit < 1U << bits) atomicAdd(counters + digit, 1);
      });
      bin = FindBin(bin.rank);
      prefix += static_cast<Word>(bin.digit) << shift;
    } while (shift > kSpareBits<Raw> && bin.size > 1);
    const bool repeats = !wanted || bin.rank + 1 < bin.size;
    if (shift == kSpareBits<Raw> && repeats) return {prefix, prefix, rank - bin.rank};

    // Keys below these two wrap round to the top.
    const Word next = prefix + (Word{1} << shift);
    Word least[2] = {~Word{0}, ~Word{0}};
    ForEach([&](Word key, int) {
      least[0] = min(least[0], key - prefix);
      least[1] = min(least[1], key - next);
    });
    TakeLeast(least);
    return {prefix + least[0], repeats ? prefix + least[0] : next + least[1], rank - bin.rank};
  }

  const int count;

 private:
  struct Bin {
    int digit;
    // Within it.
    int rank;
    int size;
  };

  __device__ static uint4* Counters() {
    extern __shared__ uint4 counters[];
    return counters;
  }
  __device__ static int Share(int count) {
    return (count + 4 * blockDim.x - 1) >> (__ffs(blockDim.x) + 1) << 2;
  }
  __device__ static unsigned scanners() { return min(blockDim.x, kMostScanners); }

  __device__ __forceinline__ Word KeyOf(Raw raw) const {
    const Word key = reader_.order.Key(reader_.Clean(ToWord(raw)));
    return kRanked ? reader_.order.Ranked(key) : key;
  }

  // It leaves the counters as zeros.
  __device__ __forceinline__ static Bin FindBin(int rank) {
    __shared__ int of_warp[kMostScanners / kWarpThreads];
    __shared__ Bin found;
    __syncthreads();
    uint4 own[2] = {};
    int sum = 0;
    int end = 0;
    if (threadIdx.x < scanners()) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        own[i] = Counters()[2 * threadIdx.x + i];
        Counters()[2 * threadIdx.x + i] = {};
        sum += own[i].x + own[i].y + own[i].z + own[i].w;
      }
      end = sum;
#pragma unroll
      for (int distance = 1; distance < kWarpThreads; distance *= 2) {
        const int earlier = __shfl_up_sync(kWholeWarp, end, distance);
        if (threadIdx.x % kWarpThreads >= distance) end += earlier;
      }
      if (threadIdx.x % kWarpThreads == kWarpThreads - 1) of_warp[threadIdx.x / kWarpThreads] = end;
    }
    __syncthreads();
    if (sum > 0) {
#pragma unroll 1
      for (unsigned warp = 0; warp < threadIdx.x / kWarpThreads; ++warp) end += of_warp[warp];
      rank -= end - sum;
      if (rank >= 0 && rank < sum) {
        const unsigned sizes[] = {own[0].x, own[0].y, own[0].z, own[0].w,
                                  own[1].x, own[1].y, own[1].z, own[1].w};
#pragma unroll
        for (int i = 0; i < kScanned; rank -= sizes[i++]) {
          if (static_cast<unsigned>(rank) < sizes[i])
            found = {static_cast<int>(threadIdx.x) * kScanned + i, rank,
                     static_cast<int>(sizes[i])};
        }
      }
    }
    __syncthreads();
    return found;
  }

  // Over the whole block.
  __device__ __forceinline__ static void TakeLeast(Word (&least)[2]) {
    __shared__ Word of_warp[2][kWarpThreads];
    const unsigned lane = threadIdx.x % kWarpThreads;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      least[i] = WarpLeast(least[i]);
      if (lane == 0) of_warp[i][threadIdx.x / kWarpThreads] = least[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2; ++i)
      least[i] = WarpLeast(lane * kWarpThreads < blockDim.x ? of_warp[i][lane] : ~Word{0});
  }

  const Reader& reader_;
  // The keys of each thread, and the number of this one's first and how many of them exist.
  int each_;
  int first_;
  int own_;
  const Raw* row_;
  Word held_[kHeld];
};

template <typename Reader>
__global__ __launch_bounds__(kMostThreads) void Select(const __grid_constant__ Reader reader,
                                                       const __grid_constant__ Args args) {
  using Raw = typename Reader::Raw;
  AwaitEarlierKernel();
  const int pairs = args.ranking.pairs;
  const int64_t first_slot = int64_t{blockIdx.x} * 2 * pairs;
  const int64_t* const given =
      args.found.ranks != nullptr ? args.found.ranks + first_slot : nullptr;
  if (given != nullptr && given[0] < 0 && given[1] < 0) return;
  const Row<Reader, false> row(reader, args);
  const int valid = given != nullptr ? row.count : row.CountNumbers();
  if (threadIdx.x == 0 && args.found.valid != nullptr && given == nullptr)
    args.found.valid[blockIdx.x] = valid;
  const bool nan = valid == 0 || (valid < row.count && !args.skip_nan);
  Raw* const found = args.found.keys.as<Raw>() + first_slot;
#pragma unroll 1
  for (int i = 0; i < pairs; ++i) {
    Rank rank = args.ranking.At(i, max(valid, 1));
    if (given != nullptr) rank = {given[given[0] < 0 ? 1 : 0], given[given[1] < 0 ? 0 : 1]};
    // A bracket's ranks may lie beyond the ends.
    const auto end = nan ? reader.order.all : rank.lower < 0 ? 0 : reader.order.span;
    Neighbours<typename Reader::Word> keys = {end, end};
    if (!nan && rank.lower >= 0 && rank.lower < valid)
      keys = row.Find(static_cast<int>(rank.lower), rank.upper > rank.lower);
    if (threadIdx.x != 0) continue;
    if (given == nullptr || given[0] >= 0) found[i] = FromWord<Raw>(keys.lower);
    if (given == nullptr || given[1] >= 0) found[pairs + i] = FromWord<Raw>(keys.upper);
  }
}

// Finds the k-th best key. Each warp then takes a stretch of the row, and copies the keys that are
// better, and as many that tie as are still needed.
template <typename Reader>
__global__ __launch_bounds__(kMostThreads) void SelectTop(const __grid_constant__ Reader reader,
                                                          const __grid_constant__ Args args) {
  using Raw = typename Reader::Raw;
  using Word = typename Reader::Word;
  __shared__ uint64_t of_warp[kMostThreads / kWarpThreads];
  AwaitEarlierKernel();
  const Row<Reader, true> row(reader, args);
  const int k = args.winners.k;
  const auto [last, unused, better] = row.Find(k - 1, false);

  const int lane = threadIdx.x % kWarpThreads;
  const int warp = threadIdx.x / kWarpThreads;
  // The better keys and the ties, which are then summed in the two halves of a word.
  unsigned own[2] = {};
  row.ForEach([&, last = last](Word key, int) {
    own[0] += key < last ? 1 : 0;
    own[1] += key == last ? 1 : 0;
  });
  const uint64_t total = WarpTotal(uint64_t{own[1]} << 32 | own[0]);
  if (lane == 0) of_warp[warp] = total;
  __syncthreads();
  const uint64_t before = WarpTotal(lane < warp ? of_warp[lane] : 0);
  auto betters = static_cast<unsigned>(before);
  auto ties = static_cast<unsigned>(before >> 32);
  const unsigned needed = k - better;
  const unsigned earlier = (1U << lane) - 1;
  Raw* const keys = args.winners.keys.as<Raw>() + int64_t{blockIdx.x} * k;
  int64_t* const numbers = args.winners.numbers + int64_t{blockIdx.x} * k;
  row.ForEach([&, last = last](Word key, int number) {
    const unsigned wanted = __ballot_sync(kWholeWarp, key < last || (key == last && ties < needed));
    if (wanted == 0) return;
    const unsigned tying = __ballot_sync(kWholeWarp, key == last);
    const unsigned tie = ties + __popc(tying & earlier);
    if (key < last || (key == last && tie < needed)) {
      const unsigned at = betters + __popc(wanted & ~tying & earlier) + min(tie, needed);
      keys[at] = FromWord<Raw>(key);
      numbers[at] = number;
    }
    betters += __popc(wanted & ~tying);
    ties += __popc(tying);
  });
}

template <bool kTop>
cudaError_t Launch(const Rows& rows, const Ranking& ranking, const Found& found,
                   const Winners& winners, const Machine& machine, cudaStream_t stream) {
  const Args args = {rows.data + rows.layout.offset * SizeOf(rows.elements.dtype),
                     static_cast<int>(rows.count()),
                     rows.lengths,
                     rows.elements.skip_nan,
                     ranking,
                     found,
                     winners,
                     Indexer(rows.layout.kept)};
  // Large blocks wait more for each other, which only matters if there are others to run.
  const int most = rows.outputs() > 2 * machine.multiprocessors ? 512 : kMostThreads;
  const int threads = std::clamp<int>(PowerAbove(CeilDiv(rows.count(), kHeld)), kWarpThreads, most);
  const size_t shared_bytes = std::min(threads, kMostScanners) * kScanned * sizeof(unsigned);
  return VisitPlainReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    return StartBlocks(kTop ? SelectTop<Reader> : Select<Reader>, rows.outputs(), threads,
                       shared_bytes, stream, reader, args);
  });
}

}  // namespace

cudaError_t LaunchSelect(const Rows& rows, const Ranking& ranking, const Found& found,
                         const Machine& machine, cudaStream_t stream) {
  return Launch<false>(rows, ranking, found, {}, machine, stream);
}

cudaError_t LaunchTop(const Rows& rows, const Winners& winners, const Machine& machine,
                      cudaStream_t stream) {
  return Launch<true>(rows, {}, {}, winners, machine, stream);
}

}  // namespace tensorreduce::cuda
