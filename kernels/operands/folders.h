// A *folder* hands what the loader takes to a reducer of kernels/ops/, as a float64 or a 64-bit
// integer. So one serves every dtype and every choice of operands.
//
//   struct Folder {
//     using Partial = ...;  // A multiple of 8 bytes.
//     Partial Identity() const;
//     Partial Combine(Partial, Partial) const;
//     void Add(Partial&, const Taken&, int64_t index) const;
//     // Carries out the joining for output i. False if that needs a recount.
//     bool Finish(Partial, const Joining&, int64_t i) const;
//   };

#ifndef TENSORREDUCE_KERNELS_OPERANDS_FOLDERS_H_
#define TENSORREDUCE_KERNELS_OPERANDS_FOLDERS_H_

#include <bit>
#include <cstdint>

#include "kernels/operands/plan.h"
#include "kernels/operands/weighed_sum.h"
#include "kernels/ops/families.h"
#include "kernels/ops/sparse_cell.h"

namespace tensorreduce {

template <typename Cell>
TR_HOST_DEVICE_OUTLINED void JoinOutlined(const Joining& joining, Cell cell, int64_t i) {
  Join(joining, cell, i);
}

// kWhole gives it integers.
template <typename R, bool kWhole = false>
struct ReducerFolder {
  using Partial = typename R::Partial;

  TR_HOST_DEVICE Partial Identity() const { return reducer.Identity(); }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return reducer.Combine(a, b); }
  TR_HOST_DEVICE void Add(Partial& p, const Taken& taken, int64_t index) const {
    const Run<typename R::Element, 1> run = {kWhole ? taken.whole : ToWord(taken.real)};
    reducer.Fold(p, run, {index, 1});
  }
  TR_HOST_DEVICE bool Finish(Partial p, const Joining& joining, int64_t i) const {
    reducer.Save(p, [&](auto cell) { JoinOutlined(joining, cell, i); });
    return true;
  }

  R reducer;
};

template <bool kWhole>
struct ExtremeFolder {
  using Key = std::conditional_t<kWhole, IntegerKey<uint64_t>, FloatKey<uint64_t>>;
  struct Partial {
    uint64_t key;
    uint64_t filled;
  };

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    return {std::max(a.key, b.key), a.filled | b.filled};
  }
  TR_HOST_DEVICE void Add(Partial& p, const Taken& taken, int64_t) const {
    p = {std::max(p.key, key(kWhole ? taken.whole : ToWord(taken.real))), 1};
  }
  TR_HOST_DEVICE bool Finish(Partial p, const Joining& joining, int64_t i) const {
    using Cell = std::conditional_t<kWhole, IntegerCell<IntegerExtremeRule>, FloatExtremeCell>;
    const uint64_t bits =
        kWhole || p.filled != 0 ? key.Decode(p.key) : std::bit_cast<uint64_t>(double{NAN});
    if (sparse) {
      JoinOutlined(joining, SparseCell<Cell>{std::bit_cast<Cell>(bits), p.filled}, i);
    } else {
      JoinOutlined(joining, std::bit_cast<Cell>(bits), i);
    }
    return true;
  }

  Key key;
  bool sparse;
};

struct MomentsFolder : ReducerFolder<DoubleMoments> {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): kernels know the folder's type.
  TR_HOST_DEVICE void Add(Partial& p, const Taken& taken, int64_t index) const {
    if (taken.weight.hi == 1 && taken.exact.pair.lo == 0) [[likely]]
      return ReducerFolder::Add(p, taken, index);
    const double weight = taken.weight.hi;
    const double d = taken.real - p.sums.shift + taken.exact.pair.lo;
    const ShiftedSums sums = {p.sums.count + weight, p.sums.shift, p.sums.sum + weight * d,
                              p.sums.squares + weight * d * d};
    // A weight above those before it would leave the shift far from the mean.
    if (p.exponent == 0 && weight <= p.sums.count && DoubleMoments::NeedsNoScale(sums)) {
      p.sums = sums.Centred();
    } else {
      p = AddAlone(reducer, p, taken);
    }
  }

 private:
  static TR_HOST_DEVICE_OUTLINED Partial AddAlone(const DoubleMoments& reducer, Partial p,
                                                  Taken taken) {
    if (taken.weight.hi == 0 && std::isfinite(taken.real)) return p;
    Partial one = reducer.Identity();
    reducer.Fold(one, Run<double, 1>{ToWord(taken.real)}, {});
    one.sums.count = taken.weight.hi;
    if (std::isfinite(taken.real)) {
      const double rest = Wide::Scaled(taken.exact.pair.lo, -one.exponent);
      one.sums.sum = one.sums.count * rest;
      one.sums.squares = one.sums.sum * rest;
    }
    return reducer.Combine(p, one);
  }
};

// Each backend compiles its loops once for each of these, in parallel. folders.bzl lists them too.
struct SumFolders {
  static auto Visit(const OperandPlan& plan, const auto& visit) {
    return visit(SumFolder{plan.spec.op == Op::kMean, plan.loader.Has(kWeights), plan.pairs});
  }
};

struct ExtremeFolders {
  static ExtremeFolder<false> OfReals(const OperandPlan& plan) {
    return {FloatKey<uint64_t>(plan.FolderSpec()), plan.sparse};
  }
  static auto Visit(const OperandPlan& plan, const auto& visit) {
    if (IsFloat(plan.spec.mapped_dtype())) return visit(OfReals(plan));
    return visit(ExtremeFolder<true>{IntegerKey<uint64_t>(plan.FolderSpec()), plan.sparse});
  }
};

struct RealFolders {
  static auto Visit(const OperandPlan& plan, const auto& visit) {
    ReducerSpec spec = plan.FolderSpec();
    spec.dtype = DType::kFloat64;
    if (InfoOf(spec.op).Has(kCorrected)) return visit(MomentsFolder{{DoubleMoments(spec)}});
    if (spec.op == Op::kL2Norm) return visit(ReducerFolder<DoubleNorm>{DoubleNorm(spec)});
    if (spec.op == Op::kLogSumExp)
      return visit(ReducerFolder<LogSumExp<double>>{LogSumExp<double>(spec)});
    return visit(ReducerFolder<FloatProd<double>>{FloatProd<double>(spec)});
  }
};

struct PickingFolders {
  static auto Visit(const OperandPlan& plan, const auto& visit) {
    using OfReals = Arg<FloatKey<uint64_t>>;
    using OfIntegers = Arg<IntegerKey<uint64_t>>;
    ReducerSpec spec = plan.FolderSpec();
    const OpInfo& info = InfoOf(spec.op);
    if (info.Has(kGivesIndex) && IsFloat(spec.dtype))
      return visit(ReducerFolder<OfReals>{OfReals(spec)});
    if (info.Has(kGivesIndex)) return visit(ReducerFolder<OfIntegers, true>{OfIntegers(spec)});
    spec.dtype = DType::kFloat64;
    if (info.Has(kCounts)) return visit(ReducerFolder<Count<uint64_t>>{Count<uint64_t>(spec)});
    return visit(ReducerFolder<Truth<uint64_t>>{Truth<uint64_t>(spec)});
  }
};

struct WholeFolders {
  static auto Visit(const OperandPlan& plan, const auto& visit) {
    const ReducerSpec spec = plan.FolderSpec();
    // With its own dtype, which it finds in the low bits.
    if (spec.op != Op::kProd)
      return visit(ReducerFolder<Bits<uint64_t>, true>{Bits<uint64_t>(plan.spec)});
    if (spec.dtype == DType::kInt64)
      return visit(ReducerFolder<IntegerProd<int64_t>, true>{IntegerProd<int64_t>(spec)});
    return visit(ReducerFolder<IntegerProd<uint64_t>, true>{IntegerProd<uint64_t>(spec)});
  }
};

// Calls `visit(TypeTag<Folders>{})` with those that serve the plan.
auto VisitFolders(const OperandPlan& plan, const auto& visit) {
  const OpInfo& info = InfoOf(plan.spec.op);
  if (info.Has(kSums)) return visit(TypeTag<SumFolders>{});
  if (info.IsExtreme()) return visit(TypeTag<ExtremeFolders>{});
  if (info.result == ResultRule::kInt64 || info.result == ResultRule::kBool)
    return visit(TypeTag<PickingFolders>{});
  if (info.result == ResultRule::kReal || IsFloat(plan.spec.mapped_dtype()))
    return visit(TypeTag<RealFolders>{});
  return visit(TypeTag<WholeFolders>{});
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_FOLDERS_H_
