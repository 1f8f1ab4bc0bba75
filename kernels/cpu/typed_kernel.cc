// The Kernel of each reducer in the family TR_FAMILY. Highway includes this file again for each
// instruction set.

#include <algorithm>
#include <memory>

#include "kernels/cpu/kernel.h"
#include "kernels/cpu/scalar_loops.h"
#include "kernels/ops/families.h"
#include "kernels/ops/join.h"
#include "kernels/ops/merging.h"

// AVX-512 and AVX2 have vector loops, and the baseline has none.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_EMU128 | HWY_SCALAR))
#define HWY_TARGET_INCLUDE "kernels/cpu/typed_kernel.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

#if HWY_TARGET <= HWY_AVX2
#include "kernels/cpu/vector_kernel-inl.h"
#include "kernels/cpu/vector_scan-inl.h"
#else
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename R>
std::unique_ptr<VectorKernel> MakeVectors(const R&) {
  return nullptr;
}
template <typename R>
bool ScanVectors(const R&, const Block&, typename R::Partial*, typename R::Result*) {
  return false;
}

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
#endif

#if HWY_ONCE

namespace tensorreduce::cpu {
namespace {

template <typename Algebra>
void JoinEach(const Algebra& algebra, const std::byte* partials, Dim outputs,
              const Joining& joining, int64_t at) {
  for (int64_t i = 0; i < outputs.size; ++i) {
    algebra.Save(reinterpret_cast<const typename Algebra::Partial*>(partials)[i],
                 [&](auto cell) { Join(joining, cell, at + i * outputs.step); });
  }
}

// Compiled once for all the reducers that share an algebra.
template <typename Algebra>
[[gnu::noinline]] void JoinPartials(const Algebra algebra, const std::byte* partials, Dim outputs,
                                    const Joining& joining, int64_t at) {
  JoinEach(algebra, partials, outputs, joining, at);
}
// Estimates are slow to pass from call to call.
template <typename Algebra>
  requires Algebra::kDoubts
[[gnu::noinline, gnu::flatten]] void JoinPartials(const Algebra algebra, const std::byte* partials,
                                                  Dim outputs, const Joining& joining, int64_t at) {
  JoinEach(algebra, partials, outputs, joining, at);
}

template <typename R>
class TypedKernel final : public Kernel {
 public:
  using Partial = typename R::Partial;
  using Result = typename R::Result;
  static_assert(sizeof(Partial) <= kMaxPartialBytes);

  TypedKernel(const R& reducer, const ReducerSpec& spec) : reducer_(reducer), spec_(spec) {
    HWY_EXPORT_T(Table, MakeVectors<R>);
    vectors_ = HWY_DYNAMIC_DISPATCH_T(Table)(reducer);
  }

  const VectorKernel* vectors() const override { return vectors_.get(); }

  void Reset(std::byte* partials, int64_t count) const override {
    std::fill_n(reinterpret_cast<Partial*>(partials), count, reducer_.Identity());
  }

  void Fold(const Block& block, std::byte* partials) const override {
    FoldScalar(reducer_, block, reinterpret_cast<Partial*>(partials));
  }

  void Merge(const Block& block, std::byte* partials) const override {
    FoldScalar(Merging<typename R::Algebra>(reducer_), block, reinterpret_cast<Partial*>(partials));
  }

  [[gnu::flatten]] void Finish(const std::byte* partials, Dim outputs, std::byte* output,
                               int64_t at, const Doubts& doubts) const override {
    const typename R::Algebra algebra = reducer_;
    for (int64_t i = 0; i < outputs.size; ++i) {
      WriteResult(algebra, reinterpret_cast<const Partial*>(partials)[i],
                  reinterpret_cast<Result*>(output), at + i * outputs.step, doubts);
    }
  }

  void Join(const std::byte* partials, Dim outputs, const Joining& joining,
            int64_t at) const override {
    // A reducer for scans alone has no cell.
    if constexpr (requires(Partial partial) { reducer_.Save(partial, [](auto) {}); })
      JoinPartials<typename R::Algebra>(reducer_, partials, outputs, joining, at);
  }

  bool Scan(const Block& block, bool exclusive, bool starts, std::byte* partials,
            std::byte* output) const override {
    bool fits = true;
    if constexpr (R::kScans) {
      auto* const results = reinterpret_cast<Result*>(output);
      auto* const totals = reinterpret_cast<Partial*>(partials);
      HWY_EXPORT_T(Table, ScanVectors<R>);
      if (!exclusive && HWY_DYNAMIC_DISPATCH_T(Table)(reducer_, block, totals, results))
        return true;
      fits = ScanScalar(reducer_, block, exclusive, totals, results);
      if (!exclusive || !starts) return fits;
      const Result identity = ScanIdentity<R>(spec_);
      for (int64_t i = 0; i < block.outputs.size; ++i)
        results[block.index + i * block.outputs.step] = identity;
    }
    return fits;
  }

 private:
  R reducer_;
  ReducerSpec spec_;
  std::unique_ptr<VectorKernel> vectors_;
};

}  // namespace

template <typename Ops>
std::unique_ptr<Kernel> MakeKernel(const ReducerSpec& spec) {
  return VisitReducer<Ops>(spec, [&]<typename R>(const R& reducer) -> std::unique_ptr<Kernel> {
    return std::make_unique<TypedKernel<R>>(reducer, spec);
  });
}

template std::unique_ptr<Kernel> MakeKernel<TR_FAMILY>(const ReducerSpec&);

}  // namespace tensorreduce::cpu

#endif  // HWY_ONCE
