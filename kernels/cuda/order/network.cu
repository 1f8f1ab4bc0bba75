// A thread sorts an output of a few elements in its registers, with Batcher's odd-even merges.

#include "kernels/cuda/order/walk.cuh"

namespace tensorreduce::cuda {
namespace {

constexpr int kThreads = 128;

struct Args {
  const std::byte* data;
  int count;
  bool skip_nan;
  int64_t offsets[kMostSorted];
  Ranking ranking;
  Found found;
  Indexer kept;
};

// Merges the sorted halves of the kSize keys from kFirst on, of which it takes every kStep-th.
template <int kFirst, int kSize, int kStep, typename Word>
__device__ __forceinline__ void Merge(Word (&keys)[kMostSorted]) {
  const auto order = [&](int i) {
    const Word least = min(keys[i], keys[i + kStep]);
    keys[i + kStep] = max(keys[i], keys[i + kStep]);
    keys[i] = least;
  };
  if constexpr (2 * kStep == kSize) {
    order(kFirst);
  } else {
    Merge<kFirst, kSize, 2 * kStep>(keys);
    Merge<kFirst + kStep, kSize, 2 * kStep>(keys);
#pragma unroll
    for (int i = kFirst + kStep; i + kStep < kFirst + kSize; i += 2 * kStep) order(i);
  }
}

// The keys from `count` on are the greatest there is.
template <int kFirst, int kSize, typename Word>
__device__ __forceinline__ void Sort(Word (&keys)[kMostSorted], int count) {
  if constexpr (kSize > 1) {
    Sort<kFirst, kSize / 2>(keys, count);
    if (kSize > 4 && count <= kFirst + kSize / 2) return;
    Sort<kFirst + kSize / 2, kSize / 2>(keys, count);
    Merge<kFirst, kSize, 1>(keys);
  }
}

template <typename Reader>
__global__ __launch_bounds__(kThreads) void Network(const __grid_constant__ Reader reader,
                                                    const __grid_constant__ Args args) {
  using Word = typename Reader::Word;
  // Registers can't be indexed by a rank.
  __shared__ Word sorted[kMostSorted][kThreads];
  AwaitEarlierKernel();
  const int64_t output = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (output >= args.kept.size()) return;
  const std::byte* const data = args.data + args.kept.Locate(output).offset * SizeOf(reader.dtype);
  const auto in_eights = [&](const auto& visit) {
#pragma unroll
    for (int first = 0; first < kMostSorted; first += 8) {
      if (first > 0 && first >= args.count) break;
#pragma unroll
      for (int i = first; i < first + 8; ++i) visit(i);
    }
  };

  Word keys[kMostSorted];
#pragma unroll
  for (Word& key : keys) key = ~Word{0};
  in_eights([&](int i) {
    if (i < args.count) keys[i] = reader.Load(data + args.offsets[i], 0);
  });
  in_eights([&](int i) {
    if (i < args.count) keys[i] = reader.order.Key(keys[i]);
  });
  Sort<0, kMostSorted>(keys, args.count);
  in_eights([&](int i) { sorted[i][threadIdx.x] = keys[i]; });

  int valid = args.count;
  while (valid > 0 && reader.order.IsNan(sorted[valid - 1][threadIdx.x])) --valid;
  if (args.found.valid != nullptr) args.found.valid[output] = valid;
  const bool nan = valid == 0 || (valid < args.count && !args.skip_nan);
  const int pairs = args.ranking.pairs;
  auto* const found = args.found.keys.as<typename Reader::Raw>() + output * 2 * pairs;
#pragma unroll 1
  for (int i = 0; i < pairs; ++i) {
    const Rank rank = args.ranking.At(i, max(valid, 1));
    found[i] =
        FromWord<typename Reader::Raw>(nan ? reader.order.all : sorted[rank.lower][threadIdx.x]);
    found[pairs + i] =
        FromWord<typename Reader::Raw>(nan ? reader.order.all : sorted[rank.upper][threadIdx.x]);
  }
}

}  // namespace

cudaError_t LaunchNetwork(const Rows& rows, const Ranking& ranking, const Found& found,
                          cudaStream_t stream) {
  const int bytes = SizeOf(rows.elements.dtype);
  Args args = {rows.data + rows.layout.offset * bytes,
               static_cast<int>(rows.count()),
               rows.elements.skip_nan,
               {},
               ranking,
               found,
               Indexer(rows.layout.kept)};
  for (int i = 0; i < args.count; ++i)
    args.offsets[i] = Locate(rows.layout.reduced, i).offset * bytes;
  return VisitReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    return StartBlocks(Network<Reader>, CeilDiv(rows.outputs(), kThreads), kThreads, 0, stream,
                       reader, args);
  });
}

}  // namespace tensorreduce::cuda
