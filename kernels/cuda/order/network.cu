// Sorts short outputs in registers. Each thread sorts up to 32 keys with Batcher's odd-even merges,
// and the threads that share an output then join theirs with his bitonic ones.

#include <bit>

#include "kernels/cuda/order/walk.cuh"
#include "kernels/order/results.h"

namespace tensorreduce::cuda {
namespace {

constexpr int kThreads = 128;

template <typename Word>
struct Args {
  const std::byte* data;
  int count;
  int log_lanes;
  // In elements, as is the indexer.
  int stride;
  // If there is one pair of ranks, this is it among `count` numbers.
  bool one_pair;
  Rank rank;
  SelectionResults results;
  // Of the elements, which may have been copied as keys.
  Ordering<Word> order;
  Valuer<Word> value;
  int64_t output_offset;
  Indexer kept;
  Indexer placed;
};

template <typename Word>
__device__ __forceinline__ void Order(Word& a, Word& b) {
  const Word least = min(a, b);
  b = max(a, b);
  a = least;
}

// Calls `visit` for the first `count` registers and up to seven more, and `skip` for the others.
template <int kFirst = 0>
__device__ __forceinline__ void InEights(int count, const auto& visit, const auto& skip) {
  if (kFirst == 0 || kFirst < count) {
#pragma unroll
    for (int i = kFirst; i < kFirst + 8; ++i) visit(i);
  } else {
#pragma unroll
    for (int i = kFirst; i < kFirst + 8; ++i) skip(i);
  }
  if constexpr (kFirst + 8 < kMostInThread) InEights<kFirst + 8>(count, visit, skip);
}

// Merges the sorted halves of the kSize keys from kFirst on, of which it takes every kStep-th.
template <int kFirst, int kSize, int kStep, typename Word>
__device__ __forceinline__ void Merge(Word (&keys)[kMostInThread]) {
  if constexpr (2 * kStep == kSize) {
    Order(keys[kFirst], keys[kFirst + kStep]);
  } else {
    Merge<kFirst, kSize, 2 * kStep>(keys);
    Merge<kFirst + kStep, kSize, 2 * kStep>(keys);
#pragma unroll
    for (int i = kFirst + kStep; i + kStep < kFirst + kSize; i += 2 * kStep)
      Order(keys[i], keys[i + kStep]);
  }
}

// The keys from `count` on need no sorting.
template <int kFirst, int kSize, typename Word>
__device__ __forceinline__ void Sort(Word (&keys)[kMostInThread], int count) {
  if constexpr (kSize > 1) {
    Sort<kFirst, kSize / 2>(keys, count);
    if (kSize > 4 && count <= kFirst + kSize / 2) return;
    Sort<kFirst + kSize / 2, kSize / 2>(keys, count);
    Merge<kFirst, kSize, 1>(keys);
  }
}

// Afterwards the first of each `lanes` threads has their least keys in order, and so on.
template <typename Word>
__device__ __forceinline__ void MergeLanes(Word (&keys)[kMostInThread], int lanes) {
#pragma unroll 1
  for (int half = 1; half < lanes; half *= 2) {
    const auto keep = [&](Word& own, Word other, int bit) {
      if ((other < own) == ((threadIdx.x & bit) == 0)) own = other;
    };
#pragma unroll
    for (int i = 0; i < kMostInThread / 2; ++i) {
      const int j = kMostInThread - 1 - i;
      const Word mirror = __shfl_xor_sync(kWholeWarp, keys[j], 2 * half - 1);
      keep(keys[j], __shfl_xor_sync(kWholeWarp, keys[i], 2 * half - 1), half);
      keep(keys[i], mirror, half);
    }
#pragma unroll 1
    for (int distance = half / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < kMostInThread; ++i)
        keep(keys[i], __shfl_xor_sync(kWholeWarp, keys[i], distance), distance);
    }
#pragma unroll
    for (int level = 1; level <= 5; ++level) {
      const int distance = kMostInThread >> level;
#pragma unroll
      for (int i = 0; i < kMostInThread; ++i) {
        if ((i & distance) == 0) Order(keys[i], keys[i | distance]);
      }
    }
  }
}

// An output's sorted keys, in shared memory because registers can't be indexed by a rank.
template <typename Word>
struct Sorted {
  __device__ __forceinline__ Word operator()(unsigned rank) const {
    return first[rank % kMostInThread * kThreads + rank / kMostInThread];
  }
  const Word* first;
};

// Each lane sums its own share of the elements that stay. All threads call it.
template <typename Word>
__device__ __noinline__ void Trim(const Args<Word>& args, Sorted<Word> sorted, int valid,
                                  int64_t position, bool writes) {
  const Ordering<Word>& order = args.order;
  const int lanes = 1 << args.log_lanes;
  if (lanes > 1) {
    const auto first = static_cast<int>(args.results.ranking().At(0, max(valid, 1)).lower);
    const int last = valid - 1 - first;
    const int own = (threadIdx.x & (lanes - 1)) * kMostInThread;
    Estimate sum = {};
    for (int rank = max(own, first); rank <= min(own + kMostInThread - 1, last); ++rank)
      args.value.ForEachPart(order.Decode(sorted(rank)), [&](double x) { sum = sum.Plus(x); });
    for (int distance = 1; distance < lanes; distance *= 2) {
      const auto other = [&](double x) { return __shfl_xor_sync(kWholeWarp, x, distance); };
      const Estimate more = {other(sum.hi), other(sum.lo), other(sum.slack)};
      sum.slack += more.slack;
      sum = sum.Plus(more.hi).Plus(more.lo);
    }
    if (writes && valid > 0 && sum.IsExact() &&
        args.results.AreFinite(WideKey(sorted(first)), WideKey(sorted(last))) &&
        args.results.TrimmedQuickly(position, {sum.hi, sum.lo}, last - first + 1))
      return;
  }
  if (writes) args.results.TrimmedOfKeys(position, order, args.value, sorted, valid);
}

template <typename Word>
__device__ __noinline__ void Finish(const Args<Word>& args, Sorted<Word> sorted, int64_t output) {
  const Ordering<Word>& order = args.order;
  const int lanes = 1 << args.log_lanes;
  const int lane = threadIdx.x & (lanes - 1);
  const bool exists = output < args.placed.size();
  const int64_t position = args.output_offset + args.placed.Locate(exists ? output : 0).step;
  int valid = args.count;
  if (order.IsNan(sorted(valid - 1))) {
    valid = 0;
    for (int step = kMostSorted / 2; step > 0; step /= 2) {
      if (valid + step < args.count && !order.IsNan(sorted(valid + step - 1))) valid += step;
    }
    if (args.results.IsNan(valid, args.count)) valid = 0;
  }
  const Ranking& ranking = args.results.ranking();
  if (ranking.kind == Ranking::Kind::kTrim)
    return Trim(args, sorted, valid, position, exists && lane == 0);
#pragma unroll 1
  for (int i = lane; exists && i < ranking.pairs; i += lanes) {
    const Rank rank = ranking.At(i, max(valid, 1));
    const auto key = [&](int64_t at) {
      return valid == 0 ? args.results.nan() : WideKey(sorted(at));
    };
    args.results.Quantile(position, i, key(rank.lower), key(rank.upper), rank.fraction);
  }
}

template <typename Reader>
__global__ __launch_bounds__(kThreads, sizeof(typename Reader::Word) == 4 ? 8 : 5) void Network(
    const __grid_constant__ Reader reader,
    const __grid_constant__ Args<typename Reader::Word> args) {
  using Word = typename Reader::Word;
  __shared__ Word sorted[kMostInThread][kThreads];
  AwaitEarlierKernel();
  const int lanes = 1 << args.log_lanes;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t output = (int64_t{blockIdx.x} * kThreads + threadIdx.x) >> args.log_lanes;
  // Threads past the end repeat the last output, for the shuffles.
  const int64_t offset =
      args.kept.Locate(min(output, args.kept.size() - 1)).offset + lane * args.stride;
  const int stride = args.stride << args.log_lanes;
  const int own = (args.count + lanes - 1 - lane) >> args.log_lanes;
  // A NaN or the greatest integer, which sorts last.
  const Word filler = reader.order.Decode(reader.order.all);
  Word keys[kMostInThread];
  InEights(
      args.count,
      [&](int i) {
        keys[i] = i < own ? reader.Load(args.data, offset + int64_t{stride} * i) : filler;
      },
      [&](int i) { keys[i] = ~Word{0}; });
  InEights(args.count, [&](int i) { keys[i] = reader.order.Key(keys[i]); }, [](int) {});
  Sort<0, kMostInThread>(keys, args.count);
  MergeLanes(keys, lanes);
  InEights(args.count, [&](int i) { sorted[i][threadIdx.x] = keys[i]; }, [](int) {});
  __syncwarp();
  const Sorted<Word> all = {&sorted[0][threadIdx.x - lane]};
  if (args.one_pair && !args.order.IsNan(all(args.count - 1))) {
    if (lane != 0 || output >= args.kept.size()) return;
    if (args.results.QuantileQuickly(args.output_offset + args.placed.Locate(output).step, 0,
                                     args.order, args.value, all(args.rank.lower),
                                     all(args.rank.upper), args.rank.fraction))
      return;
  }
  Finish(args, all, output);
}

}  // namespace

cudaError_t LaunchNetwork(const Rows& rows, const Rows& whole, const Selection& selection,
                          std::byte* results, cudaStream_t stream) {
  const int bytes = SizeOf(rows.elements.dtype);
  const bool one_pair = selection.ranking.pairs == 1;
  const Layout& layout = rows.layout;
  const int64_t lanes = PowerAbove(CeilDiv(rows.count(), kMostInThread));
  return VisitReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    using Word = typename Reader::Word;
    const Args<Word> args = {rows.data + layout.offset * bytes,
                             static_cast<int>(rows.count()),
                             std::countr_zero(static_cast<uint64_t>(lanes)),
                             static_cast<int>(layout.reduced[0].stride),
                             one_pair,
                             one_pair ? selection.ranking.At(0, rows.count()) : Rank{},
                             SelectionResults(whole.elements, selection, results),
                             Ordering<Word>(whole.elements),
                             Valuer<Word>(whole.elements),
                             whole.layout.output_offset,
                             Indexer(layout.kept),
                             Indexer(whole.layout.kept)};
    return StartBlocks(Network<Reader>, CeilDiv(rows.outputs() * lanes, kThreads), kThreads, 0,
                       stream, reader, args);
  });
}

}  // namespace tensorreduce::cuda
