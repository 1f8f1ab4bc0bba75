// The exact sum of each output's elements, clamped to two of them, for a trimmed mean.

#include "kernels/cuda/order/walk.cuh"
#include "kernels/order/exact_means.h"

namespace tensorreduce::cuda {
namespace {

template <typename Word>
struct Args {
  Valuer<Word> value;
  KeyValues values;
  TrimPlaces places;
  KeyArray ends;
  unsigned long long* digits;
};

template <typename Reader>
__global__ __launch_bounds__(kBlockThreads, 3) void ClampedSum(
    const __grid_constant__ Reader reader, const __grid_constant__ Walk walk,
    const __grid_constant__ Args<typename Reader::Word> args) {
  using Word = typename Reader::Word;
  __shared__ Pair pairs[kBlockThreads];
  AwaitEarlierKernel();
  Walker walker(walk);
  const uint64_t least = args.ends[4 * walker.position];
  const uint64_t greatest = args.ends[4 * walker.position + 1];
  walker.active = walker.active && args.values.AreFinite(least, greatest);
  int64_t spilled[TrimPlaces::kMost];
  TrimSum sum(args.places, spilled);
  walker.ForEach(reader, [&](Word word) {
    const Word key = reader.order.Key(word);
    const Word clamped = min(max(key, NarrowKey<Word>(least)), NarrowKey<Word>(greatest));
    if (!reader.order.IsNan(key)) sum.Add(args.value, reader.order.Decode(clamped));
  });

  // The upper half of an output's threads hand their pairs to the lower.
  const int gap = walk.across ? walk.group : 1;
#pragma unroll 1
  for (int lanes = walk.lanes; lanes > 1; lanes = (lanes + 1) / 2) {
    const int half = (lanes + 1) / 2;
    if (walker.lane >= half && walker.lane < lanes) {
      pairs[threadIdx.x] = sum.pair();
      sum.DropPair();
    }
    __syncthreads();
    if (walker.active && walker.lane + half < lanes) {
      const Pair other = pairs[threadIdx.x + half * gap];
      sum.Add(other.hi);
      sum.Add(other.lo);
    }
  }
  sum.Flush([&](int i, int64_t digit) {
    atomicAdd(args.digits + walker.position * args.places.count + i, digit);
  });
}

}  // namespace

cudaError_t LaunchClampedSum(const Rows& rows, KeyArray ends, int64_t* digits,
                             const Machine& machine, cudaStream_t stream) {
  const Elements& elements = rows.elements;
  return VisitReader(elements, [&]<typename Reader>(const Reader& reader) {
    using Word = typename Reader::Word;
    Walk walk(rows, kBlockThreads);
    walk.FillDevice(ClampedSum<Reader>, 0, rows.count(), 0, machine);
    const Args<Word> args = {Valuer<Word>(elements), KeyValues(elements),
                             TrimPlaces(elements.key_dtype), ends,
                             reinterpret_cast<unsigned long long*>(digits)};
    return StartBlocks(ClampedSum<Reader>, walk.blocks(), kBlockThreads, 0, stream, reader, walk,
                       args);
  });
}

}  // namespace tensorreduce::cuda
