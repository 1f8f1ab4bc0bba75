// One pass that counts each output's keys outside its bracket and at its ends, and copies those
// inside. A block queues them in shared memory. If a queue or the copy is full, the output says so.

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/order/walk.cuh"

namespace tensorreduce::cuda {
namespace {

constexpr int kQueueBytes = 32 << 10;
constexpr int kMostOutputs = kWarpThreads;
template <typename Reader>
constexpr int kBlocks = Resident(sizeof(typename Reader::Raw) == 8 ? 4 : 5);

template <typename Reader>
__global__ __launch_bounds__(kBlockThreads,
                             kBlocks<Reader>) void Sift(const __grid_constant__ Reader reader,
                                                        const __grid_constant__ Walk walk,
                                                        const __grid_constant__ Sifting sifting) {
  using Raw = typename Reader::Raw;
  using Word = typename Reader::Word;
  __shared__ Raw queues[kQueueBytes / sizeof(Raw)];
  // The first five fields of each output's Sieve.
  __shared__ unsigned counts[5][kMostOutputs];
  __shared__ unsigned long long starts[kMostOutputs];
  AwaitEarlierKernel();
  if (threadIdx.x < 5 * kMostOutputs)
    counts[threadIdx.x / kMostOutputs][threadIdx.x % kMostOutputs] = 0;
  __syncthreads();

  const Walker walker(walk);
  const unsigned room = kQueueBytes / sizeof(Raw) / walk.group;
  if (walker.active) {
    const Ordering<Word>& order = reader.order;
    const auto low = NarrowKey<Word>(sifting.brackets[4 * walker.output()]);
    const auto high = NarrowKey<Word>(sifting.brackets[4 * walker.output() + 1]);
    const Word between = high > low ? high - low - 1 : 0;
    Raw* const queue = queues + walker.member * room;
    unsigned* const queued = &counts[4][walker.member];
    unsigned own[4] = {};
    walker.ForEach(reader, [&](Word word) {
      const Word key = order.Key(word);
      if (key < low) ++own[0];
      if (key == low) ++own[1];
      if (key == high) ++own[2];
      if (order.IsNan(key)) ++own[3];
      if (key - low - 1 < between) {
        const unsigned at = atomicAdd(queued, 1);
        if (at < room) queue[at] = FromWord<Raw>(key);
      }
    });
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (own[i] != 0) atomicAdd(&counts[i][walker.member], own[i]);
    }
  }
  __syncthreads();

  if (walker.active && walker.lane == 0) {
    Sieve& sieve = sifting.sieves[walker.output()];
    unsigned long long* const totals[] = {&sieve.below, &sieve.at_low, &sieve.at_high, &sieve.nans};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (counts[i][walker.member] != 0) atomicAdd(totals[i], counts[i][walker.member]);
    }
    const unsigned queued = counts[4][walker.member];
    starts[walker.member] = queued == 0 ? 0 : atomicAdd(&sieve.inside, queued);
    if (queued > room || starts[walker.member] + queued > sifting.capacity) {
      sieve.lost = 1;
      counts[4][walker.member] = 0;
    }
  }
  __syncthreads();
  // Each warp takes a queue, or a share of one.
  constexpr int kWarps = kBlockThreads / kWarpThreads;
  const int sharing = max(kWarps / walk.group, 1);
  const int warp = threadIdx.x / kWarpThreads;
#pragma unroll 1
  for (int member = warp / sharing; member < walk.group; member += kWarps) {
    const unsigned queued = counts[4][member];
    if (queued == 0) continue;
    Raw* const to = sifting.candidates.as<Raw>() +
                    (walker.first_output + member) * sifting.capacity + starts[member];
    for (unsigned i = threadIdx.x % (sharing * kWarpThreads); i < queued;
         i += sharing * kWarpThreads)
      to[i] = queues[member * room + i];
  }
}

struct Judging {
  int64_t outputs;
  int64_t count;
  bool skip_nan;
  uint64_t nan;
  Sifting sifting;
  Ranking ranking;
  Found among_candidates;
  int64_t* lengths;
  int64_t* whole_ranks;
};

__global__ void Judge(const __grid_constant__ Judging args) {
  AwaitEarlierKernel();
  const int64_t at = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const int64_t output = at / 2;
  if (output >= args.outputs) return;
  const Sieve sieve = args.sifting.sieves[output];
  const uint64_t low = args.sifting.brackets[4 * output];
  const uint64_t high = args.sifting.brackets[4 * output + 1];
  const Found& found = args.among_candidates;
  const int64_t valid = args.count - sieve.nans;
  if (found.valid != nullptr) found.valid[output] = valid;
  args.lengths[output] = sieve.lost != 0 ? 0 : sieve.inside;
  found.ranks[at] = args.whole_ranks[at] = -1;
  if (valid == 0 || (sieve.nans != 0 && !args.skip_nan)) return found.keys.Set(at, args.nan);

  const int64_t rank = args.ranking.OfSlot(static_cast<int>(at % 2), valid);
  // A rank below a stretch wraps round to the top.
  const uint64_t from_low = rank - sieve.below;
  const uint64_t inside = from_low - sieve.at_low;
  if (from_low < sieve.at_low) {
    found.keys.Set(at, low);
  } else if (high > low && inside - sieve.inside < sieve.at_high) {
    found.keys.Set(at, high);
  } else if (inside < sieve.inside && sieve.lost == 0) {
    found.ranks[at] = inside;
  } else {
    args.whole_ranks[at] = rank;
  }
}

}  // namespace

cudaError_t LaunchSift(const Rows& rows, const Sifting& sifting, cudaStream_t stream) {
  const int bytes = rows.elements.key_bytes();
  Walk walk(rows, bytes == 8 ? kMostOutputs / 2 : kMostOutputs);
  // Queues are expected to be half full.
  const double elements = std::min(kQueueBytes / bytes / 2 / sifting.share, 0x1p19 / bytes);
  walk.parts = CeilDiv(rows.count() * walk.group, static_cast<int64_t>(elements));
  return VisitReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    if constexpr (sizeof(typename Reader::Raw) == 1) {
      return cudaErrorInvalidValue;
    } else {
      return StartBlocks(Sift<Reader>, walk.blocks(), kBlockThreads, 0, stream, reader, walk,
                         sifting);
    }
  });
}

cudaError_t LaunchJudge(const Rows& rows, const Sifting& sifting, const Ranking& ranking,
                        const Found& among_candidates, int64_t* lengths, int64_t* whole_ranks,
                        cudaStream_t stream) {
  const Judging args = {
      rows.outputs(), rows.count(), rows.elements.skip_nan, Ordering<uint64_t>(rows.elements).all,
      sifting,        ranking,      among_candidates,       lengths,
      whole_ranks};
  return StartBlocks(Judge, CeilDiv(2 * rows.outputs(), kBlockThreads), kBlockThreads, 0, stream,
                     args);
}

}  // namespace tensorreduce::cuda
