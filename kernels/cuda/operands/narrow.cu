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
  static constexpr int kLoads = kWidth == 1 || !kTwo || sizeof(Raw) == 2 ? 8 : 4;
  static constexpr int kBlocks = kWidth > 1 ? 2 : 3;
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

  __device__ __forceinline__ Pack Load(const Offsets& first, const Steps& steps, int i) const {
    const auto address = [&](Role role, int bytes) {
      return loader.data[role] + first.of[role] * bytes + int64_t{i} * steps[role];
    };
    Pack pack = {Read(address(kInput, sizeof(Raw)), true), {}, ~0U};
    if (kTwo) pack.second = Read(address(kSecond, sizeof(Raw)), second_varies);
    if (!loader.Has(kWhere)) return pack;
    const std::byte* const mask = address(kWhere, 1);
    if (kWidth > 1 && mask_varies) {
      pack.mask = __ldg(reinterpret_cast<const uint32_t*>(mask));
    } else {
      pack.mask = __ldg(reinterpret_cast<const uint8_t*>(mask));
    }
    return pack;
  }

  // All of its elements take part, as they are.
  __device__ __forceinline__ bool IsPlain(const Pack& pack) const {
    bool is_plain = plain & (pack.mask != 0);
#pragma unroll
    for (int i = 0; kSecond == kWeights && i < kWidth; ++i) is_plain &= IsUsual(Second(pack, i));
    return is_plain;
  }

  template <bool kPlain = false>
  __device__ __forceinline__ bool Take(const Pack& pack, int i, Misfit* misfit,
                                       Taken& taken) const {
    const bool masked = (pack.mask & (mask_varies ? 0xffU << 8 * i : 0xffU)) == 0;
    float a = Value(pack.input, i);
    const float b = Second(pack, i);
    if constexpr (kSecond == kMinus) {
      // Turned round, the two have a difference that is not negative.
      const bool turns = loader.magnitude & (a < b);
      const bool same =
          !kPlain & loader.same_is_zero & ((a == b) | (std::isnan(a) & std::isnan(b)));
      Pair terms = {same ? 0.0F : turns ? b : a, same ? 0.0F : turns ? -a : -b};
      taken.real = terms.hi + terms.lo;
      if (!kPlain && loader.mapping.pre != Function::kNone) terms = {taken.real *= taken.real, 0};
      if (loader.magnitude) taken.real = std::fabs(taken.real);
      taken.exact = AsWide(terms);
      return kPlain | !(masked | (loader.skip_nan & std::isnan(taken.real)));
    } else {
      a = __uint_as_float(__float_as_uint(a) & keep);
      const bool present = kPlain | !(masked | (loader.skip_nan & std::isnan(a)));
      taken.real = a;
      taken.exact = AsWide(taken.real);
      if constexpr (kSecond == kWeights) {
        taken.weight = {b, 0};
        if (!kPlain & present & !IsUsual(b)) [[unlikely]]
          return loader.Weighs(b, misfit);
      }
      return present;
    }
  }

  Loader loader;
  bool second_varies;
  bool mask_varies;
  // No option looks at single elements.
  bool plain;
  uint32_t keep;
  float least_weight;

 private:
  __device__ __forceinline__ float Second(const Pack& pack, int i) const {
    return second_varies ? Value(pack.second, i) : Value(pack.second, 0);
  }
  __device__ __forceinline__ bool IsUsual(float weight) const {
    return (weight >= least_weight) & (weight < INFINITY);
  }

  __device__ __forceinline__ Elements Read(const std::byte* address, bool varies) const {
    const Raw* const first = reinterpret_cast<const Raw*>(address);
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
    return NarrowReader<Raw, kSecond, kWidth>{loader,
                                              kWidth > 1 && stride.of[kSecond] != 0,
                                              kWidth > 1 && stride.of[kWhere] != 0,
                                              stride.of[kWhere] == 0 && !loader.skip_nan &&
                                                  !loader.same_is_zero &&
                                                  loader.mapping.pre == Function::kNone,
                                              loader.magnitude ? 0x7fffffffU : ~0U,
                                              loader.bars_weights ? 0 : -INFINITY};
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
