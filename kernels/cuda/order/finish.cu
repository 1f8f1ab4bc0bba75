// The small kernels that turn counters into keys, and keys into a selection's results.

#include "kernels/cuda/order/walk.cuh"
#include "kernels/order/results.h"

namespace tensorreduce::cuda {
namespace {

// Counters are summed in segments, so that a rank is found in two short searches.
constexpr int kSegment = 256;
constexpr int kBucketThreads = 1024;

__device__ __forceinline__ int64_t TotalOf(const int64_t* counts, int size) {
  int64_t total = 0;
#pragma unroll 8
  for (int i = threadIdx.x % kWarpThreads; i < size; i += kWarpThreads) total += counts[i];
  return WarpTotal(total);
}

// The counter that holds `rank`, which becomes the rank within it. A whole warp calls it.
__device__ __forceinline__ int WarpFind(const int64_t* counts, int size, int64_t& rank) {
  const int lane = threadIdx.x % kWarpThreads;
  for (int first = 0; first < size; first += kWarpThreads) {
    const int64_t own = first + lane < size ? counts[first + lane] : 0;
    int64_t end = own;
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      const int64_t earlier = __shfl_up_sync(kWholeWarp, end, distance);
      if (lane >= distance) end += earlier;
    }
    const unsigned past = __ballot_sync(kWholeWarp, end > rank);
    rank -= __shfl_sync(kWholeWarp, past != 0 ? end - own : end,
                        past != 0 ? __ffs(past) - 1 : kWarpThreads - 1);
    if (past != 0) return first + __ffs(past) - 1;
  }
  return size - 1;
}

class Segments {
 public:
  // The whole block makes it. Any warp may then use it.
  __device__ Segments(const int64_t* counts, int size)
      : counts_(counts), size_(size), segments_((size + kSegment - 1) / kSegment) {
    for (int i = threadIdx.x / kWarpThreads; i < segments_; i += blockDim.x / kWarpThreads) {
      const int64_t total = TotalOf(counts + i * kSegment, min(kSegment, size - i * kSegment));
      if (threadIdx.x % kWarpThreads == 0) Sums()[i] = total;
    }
    __syncthreads();
  }

  __device__ int64_t Total() const { return TotalOf(Sums(), segments_); }
  __device__ int Find(int64_t& rank) const {
    const int first = WarpFind(Sums(), segments_, rank) * kSegment;
    return first + WarpFind(counts_ + first, min(kSegment, size_ - first), rank);
  }

  static size_t SharedBytes(int64_t size) { return CeilDiv(size, kSegment) * sizeof(int64_t); }

 private:
  __device__ static int64_t* Sums() {
    extern __shared__ int64_t sums[];
    return sums;
  }

  const int64_t* counts_;
  int size_;
  int segments_;
};

struct Choosing {
  Choice choice;
  Ranking ranking;
  Found found;
  int64_t count;
  bool skip_nan;
  uint64_t nan;
};

// A block for each slot of each output.
__global__ void Choose(const __grid_constant__ Choosing args) {
  AwaitEarlierKernel();
  const auto& [digits, counters, prefixes, next_prefixes, given] = args.choice;
  const Found& found = args.found;
  const int slots = 2 * digits.pairs;
  const int64_t at = blockIdx.x;
  const int64_t output = blockIdx.x / slots;
  const bool derives = digits.first() && !given;
  int64_t rank = derives ? 0 : found.ranks[at];
  if (rank < 0) return;
  const int64_t leader = digits.first() ? output
                                        : output * slots + LeaderOf(prefixes + output * slots,
                                                                    digits.pairs, prefixes[at]);
  const Segments segments(counters + (leader << digits.bits), 1 << digits.bits);
  if (threadIdx.x >= kWarpThreads) return;
  if (derives) {
    const int64_t valid = segments.Total();
    if (found.valid != nullptr) found.valid[output] = valid;
    if (valid == 0 || (valid < args.count && !args.skip_nan)) {
      found.ranks[at] = -1;
      return found.keys.Set(at, args.nan);
    }
    rank = args.ranking.OfSlot(blockIdx.x % slots, valid);
  }
  const uint64_t prefix = prefixes[at] | static_cast<uint64_t>(segments.Find(rank)) << digits.shift;
  if (threadIdx.x != 0) return;
  next_prefixes[at] = prefix;
  found.ranks[at] = rank;
  found.keys.Set(at, prefix);
}

struct Finishing {
  SelectionResults results;
  int64_t count;
  int64_t output_offset;
  Found found;
  int64_t* counters;
  // Of the counters.
  int width;
  Indexer kept;
};

template <bool kTrims>
__global__ __launch_bounds__(kBlockThreads) void Finish(const __grid_constant__ Finishing args) {
  AwaitEarlierKernel();
  const int64_t output = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (output >= args.kept.size()) return;
  const int64_t position = args.output_offset + args.kept.Locate(output).step;
  const int64_t valid = args.found.valid != nullptr ? args.found.valid[output] : args.count;
  const int pairs = args.results.ranking().pairs;
  const auto key = [&](int slot) { return args.found.keys[output * 2 * pairs + slot]; };
  if constexpr (kTrims) {
    args.results.Trimmed(position, key(0), key(1), valid, args.counters + output * args.width);
  } else {
    args.results.Quantile(
        position, blockIdx.y, key(blockIdx.y), key(pairs + blockIdx.y),
        args.results.ranking().At(blockIdx.y, std::max<int64_t>(valid, 1)).fraction);
  }
}

// A block for each output, and a warp for each quantile in turn.
__global__ __launch_bounds__(kBucketThreads) void FinishBuckets(
    const __grid_constant__ Finishing args, const sketch::Bins bins) {
  AwaitEarlierKernel();
  const int64_t* const counts = args.counters + int64_t{blockIdx.x} * args.width;
  const Segments segments(counts, args.width);
  const int64_t valid = args.count - counts[args.width - 1];
  const int64_t position = args.output_offset + args.kept.Locate(blockIdx.x).step;
  const Ranking& ranking = args.results.ranking();
  for (int i = threadIdx.x / kWarpThreads; i < ranking.pairs; i += kBucketThreads / kWarpThreads) {
    int code = sketch::kNan;
    if (!args.results.IsNan(valid, args.count)) {
      int64_t rank = ranking.At(i, valid).lower;
      code = bins.CodeOfBin(segments.Find(rank));
    }
    if (threadIdx.x % kWarpThreads == 0) args.results.Bucket(position, i, code);
  }
}

Finishing FinishingOf(const Rows& rows, const Selection& selection, const Found& found,
                      int64_t* counters, int width, std::byte* results) {
  return {SelectionResults(rows.elements, selection, results),
          rows.count(),
          rows.layout.output_offset,
          found,
          counters,
          width,
          Indexer(rows.layout.kept)};
}

}  // namespace

cudaError_t LaunchChoose(const Rows& rows, const Choice& choice, const Ranking& ranking,
                         const Found& found, cudaStream_t stream) {
  const Choosing args = {choice,
                         ranking,
                         found,
                         rows.count(),
                         rows.elements.skip_nan,
                         Ordering<uint64_t>(rows.elements).all};
  const int bins = 1 << choice.digits.bits;
  return StartBlocks(Choose, rows.outputs() * ranking.slots(),
                     std::max(bins / kSegment, 1) * kWarpThreads, Segments::SharedBytes(bins),
                     stream, args);
}

cudaError_t LaunchFinish(const Rows& rows, const Selection& selection, const Found& found,
                         int64_t* counters, std::byte* results, cudaStream_t stream) {
  const bool trims = selection.ranking.kind == Ranking::Kind::kTrim;
  const dim3 blocks(CeilDiv(rows.outputs(), kBlockThreads), trims ? 1 : selection.ranking.pairs);
  return StartGrid(trims ? Finish<true> : Finish<false>, blocks, kBlockThreads, 0, stream,
                   FinishingOf(rows, selection, found, counters,
                               TrimPlaces(rows.elements.key_dtype).count, results));
}

cudaError_t LaunchFinishBuckets(const Rows& rows, const Selection& selection, int64_t* counters,
                                std::byte* results, cudaStream_t stream) {
  const sketch::Bins bins(rows.elements);
  return StartBlocks(FinishBuckets, rows.outputs(), kBucketThreads,
                     Segments::SharedBytes(bins.size()), stream,
                     FinishingOf(rows, selection, {}, counters, bins.size(), results), bins);
}

}  // namespace tensorreduce::cuda
