// Reads float32, float16 or bfloat16 in packs, with a mask and the operand TR_SECOND, for sums and
// extremes. It takes elements as the loader does, in far fewer steps.

#include "kernels/cuda/operands/fold.cuh"
#include "kernels/cuda/operands/ledger.cuh"
#include "kernels/cuda/vector.cuh"

namespace tensorreduce::cuda {
namespace {

template <typename Raw, Role kSecond, int kPackWidth>
struct NarrowReader {
  static constexpr bool kTwo = kSecond != kInput;
  static constexpr int kWidth = kPackWidth;
  static constexpr int kLoads = kWidth == 1 || (sizeof(Raw) == 2 && !kTwo) ? 8 : 4;
  static constexpr int kBlocks = kTwo && kWidth > 1 ? 2 : 3;
  static constexpr int kWords = kWidth == 1 ? 1 : kWidth * sizeof(Raw) / 4;

  // An operand that is the same throughout a pack has its one element in the low bits.
  struct Elements {
    uint32_t words[kWords];
  };
  struct Pack {
    Elements input;
    Elements second;
    uint32_t mask;
  };

  __device__ __forceinline__ Pack Load(const Offsets& at) const {
    Pack pack = {Read(kInput, at, true), {}, ~0U};
    if (kTwo) pack.second = Read(kSecond, at, second_varies);
    if (!loader.Has(kWhere)) return pack;
    const std::byte* const mask = loader.data[kWhere] + at.of[kWhere];
    if (kWidth > 1 && mask_varies) {
      pack.mask = __ldg(reinterpret_cast<const uint32_t*>(mask));
    } else {
      pack.mask = __ldg(reinterpret_cast<const uint8_t*>(mask));
    }
    return pack;
  }

  __device__ __forceinline__ bool Take(const Pack& pack, int i, Misfit* misfit,
                                       Taken& taken) const {
    bool present = (pack.mask & (mask_varies ? 0xffU << 8 * i : 0xffU)) != 0;
    float a = Value(pack.input, i);
    const float b = second_varies ? Value(pack.second, i) : Value(pack.second, 0);
    if constexpr (kSecond == kMinus) {
      // Turned round, the two have a difference that is not negative.
      const bool turns = loader.magnitude && a < b;
      const bool same = loader.same_is_zero && (a == b || (std::isnan(a) && std::isnan(b)));
      Pair terms = {same ? 0.0F : turns ? b : a, same ? 0.0F : turns ? -a : -b};
      taken.real = terms.hi + terms.lo;
      if (loader.mapping.pre != Function::kNone) terms = {taken.real *= taken.real, 0};
      if (loader.magnitude) taken.real = std::fabs(taken.real);
      taken.exact = AsWide(terms);
      return present && !Skips(loader.skip_nan, taken.real);
    } else {
      a = __uint_as_float(__float_as_uint(a) & keep);
      present = present && !Skips(loader.skip_nan, a);
      taken.real = a;
      taken.exact = AsWide(taken.real);
      if constexpr (kSecond == kWeights) {
        taken.weight = {b, 0};
        if (present && !(b >= least_weight && b < INFINITY)) [[unlikely]]
          return loader.Weighs(b, misfit);
      }
      return present;
    }
  }

  Loader loader;
  bool second_varies;
  bool mask_varies;
  uint32_t keep;
  float least_weight;

 private:
  __device__ __forceinline__ Elements Read(Role role, const Offsets& at, bool varies) const {
    const Raw* const first = reinterpret_cast<const Raw*>(loader.data[role]) + at.of[role];
    if constexpr (kWidth > 1) {
      if (varies) return std::bit_cast<Elements>(Vector<Raw, kWidth>::Load(first));
    }
    return {{__ldg(first)}};
  }

  __device__ __forceinline__ float Value(const Elements& elements, int i) const {
    if constexpr (sizeof(Raw) == 4) {
      return __uint_as_float(elements.words[i]);
    } else {
      const auto bits = static_cast<uint16_t>(elements.words[i / 2] >> i % 2 * 16);
      return loader.dtypes[kInput] == DType::kFloat16 ? ValueOf(Float16{bits})
                                                      : ValueOf(BFloat16{bits});
    }
  }
};

template <typename Raw, Role kSecond, typename F>
cudaError_t StartNarrow(const F& folder, const OperandLaunch& launch, const Joining& joining) {
  const OperandPlan& plan = launch.plan;
  const Loader& loader = launch.loader;
  const Offsets& stride = plan.walk.dims[plan.across ? 0 : plan.walk.reduced.first].stride;
  const auto reader = [&]<int kWidth>() {
    return NarrowReader<Raw, kSecond, kWidth>{
        loader, kWidth > 1 && stride.of[kSecond] != 0, kWidth > 1 && stride.of[kWhere] != 0,
        loader.magnitude ? 0x7fffffffU : ~0U, loader.bars_weights ? 0 : -INFINITY};
  };
  if constexpr (kSecond == kInput) {
    if (plan.walk.has_ledger())
      return StartLedger(reader.template operator()<1>(), launch, joining);
  }
  if (plan.pack == 1) return StartFold<1>(folder, reader.template operator()<1>(), launch, joining);
  const auto packs = reader.template operator()<kPack>();
  return plan.across ? StartFold<kPack>(folder, packs, launch, joining)
                     : StartFold<1>(folder, packs, launch, joining);
}

}  // namespace

template <Role kSecond>
cudaError_t LaunchNarrow(const OperandLaunch& launch, const Joining& joining) {
  const auto start = [&](const auto& folder) {
    return launch.loader.bytes[kInput] == 4
               ? StartNarrow<uint32_t, kSecond>(folder, launch, joining)
               : StartNarrow<uint16_t, kSecond>(folder, launch, joining);
  };
  const Op op = launch.plan.spec.op;
  if constexpr (kSecond != kWeights) {
    if (!InfoOf(op).Has(kSums)) return start(ExtremeFolders::OfReals(launch.plan));
  }
  const bool plain = joining.spec.out_dtype == DType::kFloat32 && joining.post == Function::kNone &&
                     joining.prior.data == nullptr && joining.weight == 1;
  return start(BracketFolder<kSecond>{op == Op::kMean, plain});
}

template cudaError_t LaunchNarrow<TR_SECOND>(const OperandLaunch&, const Joining&);

}  // namespace tensorreduce::cuda
