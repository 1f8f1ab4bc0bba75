// Copies some elements of any layout to contiguous rows of keys. A tile goes through shared memory,
// so that it is read across the outputs and written along them.

#include <bit>

#include "kernels/cuda/order/walk.cuh"

namespace tensorreduce::cuda {
namespace {

constexpr int kLoads = 8;
constexpr int kLogTile = 11;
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
__device__ __forceinline__ int64_t Picked(const Picking& picking, int64_t output, int64_t i) {
  if (picking.chunks != nullptr) {
    const int64_t chunk = picking.chunks[(output * picking.width + i) >> picking.log_chunk];
    return chunk << picking.log_chunk | (i & ((int64_t{1} << picking.log_chunk) - 1));
  }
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
  __shared__ Word tile[(1 << kLogTile) + kWarpThreads];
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

  if (const int64_t output = first_output + member; output < args.kept.size()) {
    const int64_t offset = args.offset + args.kept.Locate(output).offset;
    const auto load = [&](int64_t number) {
      return reader.Load(args.data, offset + args.reduced.Locate(number).offset);
    };
    const auto key_of = [&](Word word) { return reader.order.Ranked(reader.order.Key(word)); };
    const auto number_of = [&](int i) {
      const int64_t at = first_key + lane + (i << log_lanes);
      return at < picking.width ? Picked(picking, output, at) : args.reduced.size();
    };
    Word* const own = tile + member * pitch + lane;
    if (Reader::kPlain && picking.fold == 1 && args.reduced.is_linear()) {
      Word words[kLoads] = {};
      unsigned exist = 0;
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int64_t number = number_of(i);
        if (number >= args.reduced.size()) continue;
        words[i] = reader.Load(args.data, offset + number * args.reduced.outermost().stride);
        exist |= 1U << i;
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i)
        own[i << log_lanes] = (exist >> i & 1) != 0 ? key_of(words[i]) : reader.order.all;
    } else {
#pragma unroll 1
      for (int i = 0; i < kLoads; ++i) {
        Word least = reader.order.all;
        int64_t number = number_of(i);
        const int64_t end = min(number + picking.fold, args.reduced.size());
#pragma unroll 1
        for (; number < end; ++number) least = min(least, key_of(load(number)));
        own[i << log_lanes] = least;
      }
    }
  }
  __syncthreads();
#pragma unroll
  for (int i = threadIdx.x, turn = 0; turn < kLoads; i += kBlockThreads, ++turn) {
    const int row = i >> log_length;
    const int column = i - (row << log_length);
    if (first_output + row < args.kept.size() && first_key + column < picking.width)
      args.keys.as<Raw>()[(first_output + row) * picking.width + first_key + column] =
          FromWord<Raw>(tile[row * pitch + column]);
  }
}

}  // namespace

cudaError_t LaunchGather(const Rows& rows, const Picking& picking, KeyArray keys,
                         cudaStream_t stream) {
  const bool across = IsAcross(rows.layout) && picking.chunks == nullptr;
  const int64_t group =
      std::min({across ? kWarpThreads : PowerBelow((1 << kLogTile) / picking.width),
                PowerAbove(rows.outputs()), int64_t{kWarpThreads}});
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
