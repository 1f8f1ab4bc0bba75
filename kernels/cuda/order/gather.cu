// Copies some elements of any layout to contiguous rows of keys. A tile goes through shared memory,
// so that it is read across the outputs and written along them.

#include <bit>

#include "kernels/cuda/order/walk.cuh"

namespace tensorreduce::cuda {
namespace {

constexpr int kLoads = 16;
constexpr int kLogTile = 12;
static_assert(kLoads * kBlockThreads == 1 << kLogTile);

struct Args {
  const std::byte* data;
  int64_t offset;
  Picking picking;
  KeyArray keys;
  // Of a tile's outputs, and the tiles that it takes to cover them all.
  int log_group;
  unsigned groups;
  bool across;
  Indexer kept;
  Indexer reduced;
};

__device__ __forceinline__ uint32_t Scrambled(uint32_t x) {
  x = (x + 1) * 0x9e3779b1U;
  x = (x ^ x >> 15) * 0x85ebca6bU;
  return (x ^ x >> 13) * 0xc2b2ae35U;
}

// The number of the first element behind key i of an output.
__device__ __forceinline__ int64_t Picked(const Picking& picking, const int64_t* chunks,
                                          int64_t i) {
  if (chunks != nullptr)
    return chunks[i >> picking.log_chunk] << picking.log_chunk |
           (i & ((int64_t{1} << picking.log_chunk) - 1));
  if (picking.spacing == 0) return i * picking.fold;
  const auto stretch = static_cast<uint32_t>(i) / picking.run;
  const auto runs = static_cast<uint32_t>(picking.spacing) / picking.run;
  return stretch * picking.spacing + __umulhi(Scrambled(stretch), runs) * picking.run +
         static_cast<uint32_t>(i) % picking.run;
}

template <typename Reader>
__global__ __launch_bounds__(kBlockThreads) void Gather(const __grid_constant__ Reader reader,
                                                        const __grid_constant__ Args args) {
  using Raw = typename Reader::Raw;
  using Word = typename Reader::Word;
  __shared__ Word tile[(1 << kLogTile) + kBlockThreads];
  AwaitEarlierKernel();
  const int log_length = kLogTile - args.log_group;
  const int log_lanes = 8 - args.log_group;
  const int pitch = (1 << log_length) + 1;
  const int64_t first_output = int64_t{blockIdx.x % args.groups} << args.log_group;
  const int64_t first_key = int64_t{blockIdx.x / args.groups} << log_length;
  const int member =
      args.across ? threadIdx.x & ((1 << args.log_group) - 1) : threadIdx.x >> log_lanes;
  const int lane =
      args.across ? threadIdx.x >> args.log_group : threadIdx.x & ((1 << log_lanes) - 1);
  const Picking& picking = args.picking;

  const int width = static_cast<int>(min(picking.width - first_key, int64_t{1} << log_length));
  const int members =
      static_cast<int>(min(args.kept.size() - first_output, int64_t{1} << args.log_group));

  if (member < members) {
    const int64_t output = first_output + member;
    const int64_t offset = args.offset + args.kept.Locate(output).offset;
    const int64_t stride = args.reduced.outermost().stride;
    const int64_t* const chunks =
        picking.chunks == nullptr ? nullptr
                                  : picking.chunks + (output * picking.width >> picking.log_chunk);
    const auto key_of = [&](Word word) { return reader.order.Ranked(reader.order.Key(word)); };
    Word* const own = tile + member * pitch + lane;
    // Keys past the end repeat the last, as loads that are under no condition all start at once.
    const auto copy = [&](const auto& number_of) {
      Word words[kLoads];
      unsigned exist = 0;
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int64_t number = number_of(min(lane + (i << log_lanes), width - 1));
        const bool exists = chunks == nullptr || number < args.reduced.size();
        words[i] = reader.Load(args.data, offset + (exists ? number : 0) * stride);
        exist |= (exists ? 1U : 0U) << i;
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i)
        own[i << log_lanes] = (exist >> i & 1) != 0 ? key_of(words[i]) : reader.order.all;
    };
    const bool quick =
        Reader::kPlain && picking.fold == 1 && args.reduced.is_linear() && picking.spacing == 0;
    if (quick && chunks == nullptr) {
      copy([&](int i) { return first_key + i; });
    } else if (quick) {
      copy([&](int i) {
        const auto at = static_cast<unsigned>(first_key) + i;
        return (chunks[at >> picking.log_chunk] << picking.log_chunk) +
               (at & ((1U << picking.log_chunk) - 1));
      });
    } else {
      const int keys = (width + (1 << log_lanes) - 1 - lane) >> log_lanes;
#pragma unroll 1
      for (int first = 0; first < keys; first += 4) {
        Word least[4];
        int64_t numbers[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          least[i] = reader.order.all;
          numbers[i] = first + i < keys
                           ? Picked(picking, chunks, first_key + lane + ((first + i) << log_lanes))
                           : args.reduced.size();
        }
#pragma unroll 1
        for (int64_t step = 0; step < picking.fold; ++step) {
          int64_t at[4];
          Word words[4];
#pragma unroll
          for (int i = 0; i < 4; ++i)
            at[i] = args.reduced.Locate(min(numbers[i] + step, args.reduced.size() - 1)).offset;
#pragma unroll
          for (int i = 0; i < 4; ++i) words[i] = reader.Load(args.data, offset + at[i]);
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            if (numbers[i] + step < args.reduced.size()) least[i] = min(least[i], key_of(words[i]));
          }
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) own[(first + i) << log_lanes] = least[i];
      }
    }
  }
  __syncthreads();
  // A warp writes a row or a share of one at a time.
  const int row = threadIdx.x >> log_lanes;
  const int writers = max(1 << log_lanes, kWarpThreads);
  const int turns = writers >> log_lanes;
#pragma unroll 1
  for (int member = row & -turns; member < min((row & -turns) + turns, members); ++member) {
    Raw* const to = args.keys.as<Raw>() + (first_output + member) * picking.width + first_key;
#pragma unroll 4
    for (int i = threadIdx.x & (writers - 1); i < width; i += writers)
      to[i] = FromWord<Raw>(tile[member * pitch + i]);
  }
}

}  // namespace

cudaError_t LaunchGather(const Rows& rows, const Picking& picking, KeyArray keys,
                         cudaStream_t stream) {
  const bool across = IsAcross(rows.layout) && picking.chunks == nullptr;
  const int64_t group = std::min(
      {std::max<int64_t>((1 << kLogTile) / PowerAbove(picking.width), across ? kWarpThreads : 1),
       PowerAbove(rows.outputs()), int64_t{kBlockThreads}});
  const int64_t groups = CeilDiv(rows.outputs(), group);
  const Args args = {rows.data,
                     rows.layout.offset,
                     picking,
                     keys,
                     std::countr_zero(static_cast<uint64_t>(group)),
                     static_cast<unsigned>(groups),
                     across,
                     Indexer(rows.layout.kept),
                     Indexer(rows.layout.reduced)};
  return VisitReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    return StartBlocks(Gather<Reader>, groups * CeilDiv(picking.width * group, 1 << kLogTile),
                       kBlockThreads, 0, stream, reader, args);
  });
}

}  // namespace tensorreduce::cuda
