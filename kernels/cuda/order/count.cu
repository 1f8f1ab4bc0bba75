// Countings into bins. A block keeps the likeliest bins of its outputs in shared memory, and adds
// the rest straight to the counters. This file is compiled once for each kind, TR_BINS.

#include "kernels/cuda/order/walk.cuh"
#include "kernels/order/bins.h"
#include "kernels/order/sketch.h"

namespace tensorreduce::cuda {
namespace {

constexpr int kSharedCounters = 8192;

struct Args {
  int64_t width;
  // Counters in shared memory for each output, and from one output's to the next.
  int kept;
  int pitch;
  const uint64_t* table;
  const int64_t* ranks;
  int pairs;
  unsigned long long* counters;
};

__device__ __forceinline__ unsigned* SharedCounters() {
  extern __shared__ __align__(8) unsigned counters[];
  return counters;
}

// One thread's way to its output's counters.
class Tally {
 public:
  __device__ Tally(const Args& args, const Walker& walker)
      : shared_(SharedCounters() + walker.member * args.pitch),
        counters_(args.counters + walker.position * args.width),
        kept_(args.kept) {}

  __device__ __forceinline__ void Shared(unsigned i) { atomicAdd(shared_ + i, 1); }
  // Equal keys would otherwise queue at one counter.
  __device__ __forceinline__ void Global(unsigned bin) {
    if (bin != bin_) Flush();
    bin_ = bin;
    ++run_;
  }
  // For bins whose first ones are those in shared memory.
  __device__ __forceinline__ void Add(auto bin) { bin < kept_ ? Shared(bin) : Global(bin); }
  __device__ __forceinline__ void Flush() {
    if (run_ != 0) atomicAdd(counters_ + bin_, run_);
    run_ = 0;
  }

 private:
  unsigned* shared_;
  unsigned long long* counters_;
  int kept_;
  unsigned bin_ = 0;
  unsigned run_ = 0;
};

// Each kind says how many counters it would like in shared memory, and has the whole block call
// `Count`. That returns a function from a shared counter's number to its bin.
template <typename What, typename Word>
struct Binning;

template <typename Word>
struct Binning<Edges, Word> {
  static constexpr int kMostStaged = 8192 / sizeof(Word) + 1024;

  Binning(const Elements& elements, const Edges& edges)
      : edges(edges), guess(elements, edges), quick(edges.scale != 0 && edges.top < kMostStaged) {}
  int64_t wanted(int64_t) const { return edges.top + 1; }
  size_t extra_bytes() const { return quick ? (edges.top + 1) * sizeof(Word) : 0; }

  template <typename Reader>
  __device__ __forceinline__ auto Count(const Reader& reader, const Args& args, const Walk& walk,
                                        const Walker& walker, Tally& tally) const {
    const auto first = NarrowKey<Word>(edges.first);
    const Word width = NarrowKey<Word>(edges.last) - first;
    if (quick && args.kept > edges.top) {
      Word* const starts =
          reinterpret_cast<Word*>(SharedCounters() + (walk.group * args.pitch + 1) / 2 * 2);
      for (int i = threadIdx.x; i <= edges.top; i += kBlockThreads)
        starts[i] = NarrowKey<Word>(args.table[i]);
      __syncthreads();
      walker.ForEach(reader, [&](Word word) {
        const Word key = reader.order.Key(word);
        const unsigned edge = guess(word, key);
        const unsigned bin = edge - (key < starts[edge] ? 1 : 0);
        if (key - first <= width) tally.Shared(bin);
      });
    } else {
      walker.ForEach(reader, [&](Word word) {
        const Word key = reader.order.Key(word);
        if (key - first <= width) tally.Add(BinOf(args.table, word, key));
      });
    }
    return [](int i) { return i; };
  }

  __device__ __noinline__ int BinOf(const uint64_t* starts, Word word, Word key) const {
    if (edges.scale == 0)
      return SearchBin(edges, [&](int bin) { return starts[bin]; }, WideKey(key));
    const int edge = guess(word, key);
    return edge - (WideKey(key) < starts[edge] ? 1 : 0);
  }

  Edges edges;
  EdgeGuess<Word> guess;
  bool quick;
};

template <typename Word>
struct Binning<Digits, Word> {
  Binning(const Elements&, const Digits& digits) : digits(digits) {}
  // The upper ranks mostly share the lower ones' prefixes.
  int64_t wanted(int64_t width) const {
    return digits.first() || digits.pairs == 1 ? width : width / 2;
  }
  size_t extra_bytes() const { return 0; }

  template <typename Reader>
  __device__ __forceinline__ auto Count(const Reader& reader, const Args& args, const Walk&,
                                        const Walker& walker, Tally& tally) const {
    const uint64_t* const prefixes = args.table + walker.position * 2 * digits.pairs;
    const Ordering<Word>& order = reader.order;
    if (digits.few() && args.kept > 0) {
      const int shift = digits.shift - (64 - order.kBits);
      const unsigned size = 1U << digits.bits;
      const auto lower = NarrowKey<Word>(prefixes[0]);
      const auto upper = NarrowKey<Word>(prefixes[1]);
      walker.ForEach(reader, [&](Word word) {
        const Word key = order.Key(word);
        const Word of_lower = (key - lower) >> shift;
        const Word of_upper = (key - upper) >> shift;
        if (min(of_lower, of_upper) < size && !order.IsNan(key))
          tally.Shared(of_lower < size ? of_lower : size + of_upper);
      });
    } else {
      walker.ForEach(reader, [&](Word word) {
        const Word key = order.Key(word);
        const int bin = order.IsNan(key) ? -1 : BinOf(digits, prefixes, WideKey(key));
        if (bin >= 0) tally.Add(bin);
      });
    }
    return [](int i) { return i; };
  }

  __device__ __noinline__ static int BinOf(Digits digits, const uint64_t* prefixes, uint64_t key) {
    return DigitBin(digits, prefixes, key);
  }

  Digits digits;
};

// Shared memory has zero, and for each sign the 32 octaves around the greatest of a few elements.
template <typename Word>
struct Binning<Buckets, Word> {
  static constexpr int kWindow = kSharedCounters / 2 - 1;

  Binning(const Elements& elements, Buckets) : bins(elements), value(elements) {
    const Ordering<Word> order(elements);
    const bool is_float = value.is_float();
    // The bits of the dtype's own least normal number, or those that BitsOfInteger gives for 1.
    const DType dtype = is_float            ? elements.key_dtype
                        : sizeof(Word) == 4 ? DType::kFloat32
                                            : DType::kFloat64;
    shift = order.kBits - 8 - ExponentBits(dtype);
    const Word normal =
        is_float ? Word{sketch::kPerOctave} << shift
                 : std::bit_cast<Word>(static_cast<typename Valuer<Word>::Real>(order.unit()));
    const int code = sketch::CodeOf(is_float ? value(normal) : 1);
    offset = code - static_cast<int>(normal >> shift);
    least_normal = code + (is_float ? 1 : 0);
  }
  int64_t wanted(int64_t) const { return kSharedCounters; }
  size_t extra_bytes() const { return 0; }

  template <typename Reader>
  __device__ __forceinline__ auto Count(const Reader& reader, const Args& args, const Walk& walk,
                                        const Walker& walker, Tally& tally) const {
    __shared__ int greatest;
    if (threadIdx.x == 0) greatest = 0;
    __syncthreads();
    const int64_t number = walk.reduced.size() / kBlockThreads * threadIdx.x;
    const int sampled = abs(bins.CodeOfWord(reader.order, value, walker.WordAt(reader, number)));
    if (sampled < sketch::kInfinity) atomicMax(&greatest, sampled);
    __syncthreads();
    const int least = max(min(greatest + 4 * sketch::kPerOctave, bins.greatest()) - kWindow + 1, 1);
    const unsigned window = args.kept > 0 ? kWindow : 0;
    // The codes of normal numbers follow from their leading bits.
    const int first = max(least, least_normal);
    const unsigned plain = max(min(least + static_cast<int>(window), bins.greatest()) - first, 0);
    const Word rounding = (Word{1} << (shift - 1)) - (static_cast<Word>(first - offset) << shift);
    const Word sign =
        value.is_float() || value.is_signed() ? reader.order.keep & reader.order.kSign : 0;
    walker.ForEach(reader, [&](Word word) {
      const bool negative = (word & sign) != 0;
      const Word bits =
          value.is_float()
              ? word & reader.order.magnitude
              : BitsOfInteger((negative ? -(word & reader.order.all) : word & reader.order.all));
      const auto place = static_cast<unsigned>((bits + rounding) >> shift);
      int counter =
          bits == 0 && window > 0 ? 2 * kWindow : place + first - least + (negative ? kWindow : 0);
      if (place >= plain && (bits != 0 || window == 0)) [[unlikely]] {
        counter = CounterOf(reader.order, word, least, window);
        if (counter < 0) return tally.Global(~counter);
      }
      tally.Shared(counter);
    });
    return [this, least](int i) {
      return bins.BinOf(i == 2 * kWindow ? 0 : i < kWindow ? least + i : kWindow - least - i);
    };
  }

  // Or the complement of its bin.
  __device__ __noinline__ int CounterOf(const Ordering<Word>& order, Word word, int least,
                                        unsigned window) const {
    const int code = bins.CodeOfWord(order, value, word);
    const unsigned place = abs(code) - least;
    return place < window ? place + (code < 0 ? kWindow : 0) : ~bins.BinOf(code);
  }
  // Of a float with the same code.
  __device__ static Word BitsOfInteger(Word magnitude) {
    if constexpr (sizeof(Word) == 4)
      return __float_as_uint(__uint2float_rz(magnitude));
    else
      return std::bit_cast<Word>(static_cast<double>(magnitude));
  }
  static int ExponentBits(DType dtype) {
    return dtype == DType::kFloat64                                  ? 11
           : dtype == DType::kFloat8E4M3FN                           ? 4
           : dtype == DType::kFloat16 || dtype == DType::kFloat8E5M2 ? 5
                                                                     : 8;
  }

  sketch::Bins bins;
  Valuer<Word> value;
  // A normal number's code is its rounded bits from `shift` on, plus `offset`.
  int shift;
  int offset;
  int least_normal;
};

template <typename Reader, typename Kind>
__global__ __launch_bounds__(kBlockThreads, 4) void Count(const __grid_constant__ Reader reader,
                                                          const __grid_constant__ Kind kind,
                                                          const __grid_constant__ Walk walk,
                                                          const __grid_constant__ Args args) {
  __shared__ int64_t positions[kBlockThreads];
  AwaitEarlierKernel();
  Walker walker(walk);
  if (args.ranks != nullptr) {
    const int64_t* const ranks = args.ranks + walker.position * 2 * args.pairs;
    walker.active = walker.active && (ranks[0] >= 0 || ranks[args.pairs] >= 0);
  }
  if (__syncthreads_or(walker.active) == 0) return;
  if (walker.active && walker.lane == 0) positions[walker.member] = walker.position;
  const int shared = args.kept == 0 ? 0 : walk.group * args.pitch;
  for (int i = threadIdx.x; i < shared; i += kBlockThreads) SharedCounters()[i] = 0;
  __syncthreads();

  Tally tally(args, walker);
  const auto bin_of = kind.Count(reader, args, walk, walker, tally);
  tally.Flush();
  __syncthreads();
  const SmallDivisor pitch(args.pitch);
  for (int i = threadIdx.x; i < shared; i += kBlockThreads) {
    const unsigned count = SharedCounters()[i];
    const int member = pitch.Quotient(i);
    if (count != 0)
      atomicAdd(args.counters + positions[member] * args.width + bin_of(i - member * args.pitch),
                count);
  }
}

}  // namespace

template <typename What>
cudaError_t LaunchBins(const Rows& rows, const What& what, const BinCounting& counting,
                       const Machine& machine, cudaStream_t stream) {
  return VisitReader(rows.elements, [&]<typename Reader>(const Reader& reader) {
    const Binning<What, typename Reader::Word> kind(rows.elements, what);
    // Shared counters don't pay for an output that has far fewer elements.
    const int64_t wanted = std::min<int64_t>(kind.wanted(counting.width), kSharedCounters);
    const auto kept = static_cast<int>(rows.count() * 4 >= wanted ? wanted : 0);
    // A block has 48 KiB in all.
    const int64_t room =
        std::min<int64_t>(kSharedCounters, ((44 << 10) - kind.extra_bytes()) / sizeof(unsigned));
    Walk walk(rows, kept == 0 ? kBlockThreads : room / kept);
    const Args args = {counting.width,
                       kept,
                       kept | 1,
                       counting.table,
                       counting.ranks,
                       counting.pairs,
                       reinterpret_cast<unsigned long long*>(counting.counters)};
    const size_t shared_bytes =
        (walk.group * args.pitch + 1) * sizeof(unsigned) + kind.extra_bytes();
    const auto kernel = Count<Reader, Binning<What, typename Reader::Word>>;
    walk.FillDevice(kernel, shared_bytes, rows.count(), 8 * kept, machine);
    return StartBlocks(kernel, walk.blocks(), kBlockThreads, shared_bytes, stream, reader, kind,
                       walk, args);
  });
}

template cudaError_t LaunchBins(const Rows&, const TR_BINS&, const BinCounting&, const Machine&,
                                cudaStream_t);

}  // namespace tensorreduce::cuda
