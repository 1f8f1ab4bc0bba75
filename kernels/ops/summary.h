// All of statistics.h as one reducer, for GPUs. The CPU runs each op in turn while a tile is in its
// cache.

#ifndef TENSORREDUCE_KERNELS_OPS_SUMMARY_H_
#define TENSORREDUCE_KERNELS_OPS_SUMMARY_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/families.h"
#include "kernels/ops/joining.h"
#include "kernels/ops/statistics.h"

namespace tensorreduce {

template <typename T>
struct SummaryPartial {
  SumFamily::Reducer<T>::Partial sum;
  MomentsFamily::Reducer<T>::Partial moments;
  NormFamily::Reducer<T>::Partial norm;
  uint64_t nonzero, nans, infinities;
  WordOf<T> least, greatest;
};

template <typename T>
TR_HOST_DEVICE void Join(const Joining& joining, const SummaryPartial<T>& p, int64_t i) {
  int statistic = 0;
  const auto store = [&](const auto&... partials) {
    (StoreAs(
         joining.cells + StartOfStatistic(statistic++, joining.spec.count) + i * sizeof partials,
         partials),
     ...);
  };
  store(p.least, p.greatest, p.sum, p.moments, p.norm, p.nonzero, p.nans, p.infinities);
}

template <typename T>
class Summary : public ReducerDefaults {
 public:
  using Algebra = Summary;
  using Element = T;
  using Partial = SummaryPartial<T>;
  // It only ever joins.
  using Result = Bool;
  static constexpr bool kRowsOnly = true;

  explicit Summary(const ReducerSpec& spec)
      : least_(SpecOfStatistic(spec, 0)),
        greatest_(SpecOfStatistic(spec, 1)),
        sum_(SpecOfStatistic(spec, 2)),
        moments_(SpecOfStatistic(spec, 3)),
        norm_(SpecOfStatistic(spec, 4)),
        nonzero_(SpecOfStatistic(spec, 5)),
        nans_(SpecOfStatistic(spec, 6)),
        infinities_(SpecOfStatistic(spec, 7)) {}

  TR_HOST_DEVICE Partial Identity() const {
    return {sum_.Identity(), moments_.Identity(), norm_.Identity()};
  }
  TR_HOST_DEVICE Partial Combine(const Partial& a, const Partial& b) const {
    return {sum_.Combine(a.sum, b.sum),
            moments_.Combine(a.moments, b.moments),
            norm_.Combine(a.norm, b.norm),
            a.nonzero + b.nonzero,
            a.nans + b.nans,
            a.infinities + b.infinities,
            least_.Combine(a.least, b.least),
            greatest_.Combine(a.greatest, b.greatest)};
  }
  TR_HOST_DEVICE Result Finish(const Partial&) const { return {}; }
  TR_HOST_DEVICE void Save(const Partial& p, const auto& use) const { use(p); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    FoldBits(sum_, p.sum, run);
    FoldBits(moments_, p.moments, run);
    FoldBits(norm_, p.norm, run);
    if constexpr (kIsFloat<T> && N > 2) {
      // The norm has these squares already.
      if (std::isfinite(SquaresInFloat(run))) [[likely]] {
        p.nonzero += TreeSum<N>([&](int i) { return run[i] != 0 ? 1U : 0U; });
        const Run<T, 2> ends = EndsOfNumbers(run);
        FoldBits(least_, p.least, Run<T, 1>{ends.words[0]});
        return FoldBits(greatest_, p.greatest, Run<T, 1>{ends.words[1]});
      }
    }
    FoldBits(nonzero_, p.nonzero, run);
    FoldBits(least_, p.least, run);
    FoldBits(greatest_, p.greatest, run);
    if constexpr (kIsFloat<T>) {
      FoldBits(nans_, p.nans, run);
      FoldBits(infinities_, p.infinities, run);
    }
  }

 private:
  template <typename R, int N>
  TR_HOST_DEVICE static void FoldBits(const R& reducer, typename R::Partial& partial,
                                      const Run<T, N>& run) {
    reducer.Fold(partial, std::bit_cast<Run<typename R::Element, N>>(run), {});
  }

  // The least and the greatest. As unsigned words, floats run from +0 up and then from -0 down.
  template <int N>
  TR_HOST_DEVICE static Run<T, 2> EndsOfNumbers(const Run<T, N>& run) {
    using Word = WordOf<T>;
    using Signed = std::make_signed_t<Word>;
    Word first = run.words[0];
    Word last = first;
    auto top = static_cast<Signed>(first);
    TR_UNROLL
    for (int i = 1; i < N; ++i) {
      first = std::min(first, run.words[i]);
      last = std::max(last, run.words[i]);
      top = std::max(top, static_cast<Signed>(run.words[i]));
    }
    return {last >= kSignBit<T> ? last : first, top >= 0 ? static_cast<Word>(top) : first};
  }

  ExtremeFamily::Reducer<T> least_, greatest_;
  SumFamily::Reducer<T> sum_;
  MomentsFamily::Reducer<T> moments_;
  NormFamily::Reducer<T> norm_;
  CountFamily::Reducer<T> nonzero_, nans_, infinities_;
};

struct SummaryFamily {
  static constexpr bool kNeverConverts = true;
  template <typename T>
  using Reducer = Summary<T>;
};

// As VisitReductionKernels, with summaries too.
template <typename Visitor>
auto VisitGpuKernels(const ReducerSpec& spec, Visitor&& visit) {
  return spec.statistics != 0 ? visit(TypeTag<SummaryFamily>{})
                              : VisitReductionKernels(spec, visit);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_SUMMARY_H_
