// The Folding of each folder in the set TR_FOLDERS.

#include "kernels/cpu/operands/folding.h"

#include "kernels/operands/folders.h"

namespace tensorreduce::cpu {
namespace {

template <typename F>
class TypedFolding final : public Folding {
 public:
  using Partial = typename F::Partial;

  TypedFolding(const F& folder, const OperandPlan& plan)
      : folder_(folder),
        rests_(plan.loader.Has(kMinus) && plan.exact()),
        integers_(plan.loader.integers && !IsFloat(plan.spec.mapped_dtype())) {}

  int partial_bytes() const override { return sizeof(Partial); }

  void Reset(std::byte* partials, int64_t count, int64_t pitch) const override {
    for (int64_t i = 0; i < count; ++i) Typed(partials)[i * pitch] = folder_.Identity();
  }

  void Add(const Taken& taken, int64_t index, std::byte* partial) const override {
    folder_.Add(*Typed(partial), taken, index);
  }

  [[gnu::flatten]] void Add(const Strip& strip, Position at, Aim aim, std::byte* partials,
                            int64_t pitch) const override {
    const F folder = folder_;
    const bool rests = rests_;
    // Without branches, as a mask may be random.
    std::array<uint16_t, kStrip> taking;
    int count = 0;
    for (int i = 0; i < strip.size; ++i) {
      taking[count] = i;
      count += ((strip.weight[i] != 0) | !std::isfinite(strip.value[i])) &
               (aim != Aim::kByGroup || strip.group[i] >= 0);
    }
    const auto add = [&](Partial& partial, int i) {
      const double x = strip.value[i];
      const Taken taken = {AsWide(Pair{x, rests ? strip.rest[i] : 0}),
                           x,
                           {strip.weight[i], 0},
                           integers_ ? static_cast<uint64_t>(static_cast<int64_t>(x)) : 0};
      folder.Add(partial, taken, at.index + i * at.step);
    };
    if (aim == Aim::kOne) {
      Partial partial = *Typed(partials);
      for (int n = 0; n < count; ++n) add(partial, taking[n]);
      *Typed(partials) = partial;
      return;
    }
    for (int n = 0; n < count; ++n) {
      const int i = taking[n];
      add(Typed(partials)[(aim == Aim::kByGroup ? strip.group[i] : i) * pitch], i);
    }
  }

  void Merge(const std::byte* later, int64_t count, std::byte* partials) const override {
    for (int64_t i = 0; i < count; ++i) {
      Typed(partials)[i] =
          folder_.Combine(Typed(partials)[i], reinterpret_cast<const Partial*>(later)[i]);
    }
  }

  [[gnu::flatten]] void Finish(const std::byte* partials, int64_t count, const Joining& joining,
                               Position at, int64_t first) const override {
    for (int64_t i = 0; i < count; ++i) {
      const Partial& partial = reinterpret_cast<const Partial*>(partials)[i];
      if (!folder_.Finish(partial, joining, at.index + i * at.step)) joining.doubts.Add(first + i);
    }
  }

 private:
  static Partial* Typed(std::byte* partials) { return reinterpret_cast<Partial*>(partials); }

  F folder_;
  bool rests_;
  bool integers_;
};

}  // namespace

template <typename Folders>
std::unique_ptr<Folding> MakeFolding(const OperandPlan& plan) {
  return Folders::Visit(plan, [&]<typename F>(const F& folder) -> std::unique_ptr<Folding> {
    return std::make_unique<TypedFolding<F>>(folder, plan);
  });
}

template std::unique_ptr<Folding> MakeFolding<TR_FOLDERS>(const OperandPlan&);

}  // namespace tensorreduce::cpu
