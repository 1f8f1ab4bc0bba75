#include "kernels/state/sums.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <new>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/cpu/round_quotients.h"
#include "kernels/ops/recount.h"
#include "kernels/ops/sum_join.h"

namespace tensorreduce {
namespace {

Estimate EstimateOfWeight(const Terms& weight) {
  HostSum sum;
  sum.AddTerms(weight);
  const double hi = sum.Lead().ToDouble(false);
  if (!std::isfinite(hi)) return Estimate::Unknown();
  sum.Add(-Dyadic::Of(hi));
  const double lo = sum.Lead().ToDouble(false);
  sum.Add(-Dyadic::Of(lo));
  return {hi, lo, sum.Lead().magnitude == 0 ? 0 : std::fabs(hi) * 0x1p-104 + 0x1p-1074};
}

// As ForEachBlock, for work that may add to the state's spills.
absl::Status ChangeEachBlock(State& state, HostWork host,
                             absl::FunctionRef<void(int64_t, int64_t, int)> work) {
  std::atomic<bool> full = false;
  state.spills.Resize(state.header.outputs());
  const absl::Status status =
      ForEachBlock(state.header.outputs(), host.pool, [&](int64_t block, int64_t first, int count) {
        if (full) return;
        const int64_t before = BytesOf(state.spills[block]);
        work(block, first, count);
        if (!host.Charge(BytesOf(state.spills[block]) - before).ok()) full = true;
      });
  return full ? HostWork::Full() : status;
}

}  // namespace

absl::Status ForEachBlock(int64_t outputs, cpu::ThreadPool* pool,
                          absl::FunctionRef<void(int64_t, int64_t, int)> work) {
  std::atomic<bool> failed = false;
  const auto run = [&](int64_t begin, int64_t end) {
    try {
      for (int64_t first = begin * kBlockOutputs; first < end * kBlockOutputs;
           first += kBlockOutputs)
        work(first / kBlockOutputs, first,
             static_cast<int>(std::min(outputs - first, kBlockOutputs)));
    } catch (const std::bad_alloc&) {
      failed = true;
    }
  };
  if (pool != nullptr) {
    pool->ForEachRange(CeilDiv(outputs, kBlockOutputs), run);
  } else {
    run(0, CeilDiv(outputs, kBlockOutputs));
  }
  return failed ? absl::ResourceExhaustedError("out of memory") : absl::OkStatus();
}

void AddBlock(std::byte* pairs, Terms& terms, const std::byte* later, const Terms& later_terms,
              double weight, int slots) {
  Slots doubts;
  for (int slot = 0; slot < slots; ++slot) {
    const Estimate value = EstimateOf(PairAt(later, slot));
    TryAdd(pairs, slot, weight == 1 ? value : value * weight, doubts);
  }
  Amend(pairs, terms, doubts,
        [&](int slot, HostSum& sum) { sum.AddSlot(later, later_terms, slot, Dyadic::Of(weight)); });
}

Terms AddWeights(const Terms& earlier, const Terms& later, double weight) {
  HostSum sum;
  sum.AddTerms(earlier);
  sum.AddTerms(later, Dyadic::Of(weight));
  Terms terms;
  sum.AppendTo(terms);
  return terms;
}

Terms WeightOf(int64_t count) {
  HostSum sum;
  sum.Add({static_cast<uint64_t>(count), 0, false});
  Terms terms;
  sum.AppendTo(terms);
  return terms;
}

bool IsFinite(const Terms& weight) { return EstimateOfWeight(weight).IsBounded(); }

int64_t AddRecords(const StateHeader& header, Places places, absl::Span<const int64_t> records,
                   absl::FunctionRef<int64_t(int64_t)> place, Spills& leftovers) {
  const int split = places.count - places.of_weights;
  std::vector<int64_t> blocks;
  int64_t grown = 0;
  for (; !records.empty(); records.remove_prefix(1 + places.count)) {
    const int64_t output = place(records[0]);
    const auto slot = static_cast<uint16_t>(output % kBlockOutputs * header.pairs_per_cell());
    blocks.push_back(output / kBlockOutputs);
    for (int i = 0; i < places.count; ++i) {
      if (records[1 + i] == 0) continue;
      const int at = i < split ? places.lowest + i : places.lowest_of_weights + i - split;
      leftovers[blocks.back()].push_back({static_cast<uint16_t>(i < split ? slot : slot + 1),
                                          static_cast<int16_t>(at),
                                          static_cast<int32_t>(records[1 + i])});
      ++grown;
    }
  }
  std::ranges::sort(blocks);
  blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
  for (const int64_t block : blocks) {
    grown -= std::ssize(leftovers[block]);
    Compact(leftovers[block]);
    grown += std::ssize(leftovers[block]);
  }
  return grown * static_cast<int64_t>(sizeof(Term));
}

absl::Status AddLeftovers(State& state, const Spills& leftovers, cpu::ThreadPool* pool) {
  if (leftovers.bytes() == 0) return absl::OkStatus();
  const int each = state.header.cell_bytes();
  state.spills.Resize(state.header.outputs());
  return ForEachBlock(state.header.outputs(), pool, [&](int64_t block, int64_t first, int) {
    AddLeftovers(state.cells.data() + first * each, state.spills[block], leftovers[block]);
  });
}

absl::Status AddSums(State& total, const State& later, double weight, HostWork host) {
  const int each = total.header.cell_bytes();
  return ChangeEachBlock(total, host, [&](int64_t block, int64_t first, int count) {
    AddBlock(total.cells.data() + first * each, total.spills[block],
             later.cells.data() + first * each, later.spills[block], weight,
             count * total.header.pairs_per_cell());
  });
}

absl::Status AddPrior(State& state, const Joining& joining, HostWork host) {
  const bool whole = joining.cells != nullptr && !IsFloat(state.header.mapped_dtype());
  return ChangeEachBlock(state, host, [&](int64_t block, int64_t first, int count) {
    std::byte* const pairs = state.cells.data() + first * sizeof(Pair);
    Slots doubts;
    for (int slot = 0; slot < count; ++slot) {
      const Scalar prior = PriorOfSum(joining, first + slot);
      if (whole && !(std::fmod(prior.ToDouble(), 1) == 0))
        Report(joining, Misfit::Kind::kCell, prior, first + slot);
      TryAdd(pairs, slot, EstimateOf(prior), doubts);
    }
    Amend(pairs, state.spills[block], doubts,
          [&](int slot, HostSum& sum) { sum.Add(Dyadic::Of(PriorOfSum(joining, first + slot))); });
  });
}

absl::Status FinishSums(const StateHeader& header, const std::byte* cells, const Spills& spills,
                        const Terms& weight, const Joining& joining, cpu::ThreadPool* pool) {
  const bool mean = header.op == Op::kMean;
  const int width = header.pairs_per_cell();
  const Denominator shared(mean ? EstimateOfWeight(weight) : Estimate{1, 0, 0});
  const DType dtype = joining.spec.out_dtype;
  const bool in_vectors = width == 1 && joining.post == Function::kNone &&
                          cpu::CanRoundQuotients(dtype) && shared.value() > 0;
  return ForEachBlock(header.outputs(), pool, [&](int64_t block, int64_t first, int count) {
    const std::byte* const pairs = cells + first * width * sizeof(Pair);
    std::array<uint16_t, kBlockOutputs> places;
    if (in_vectors) {
      count = cpu::RoundQuotients(pairs, count, {shared.value(), shared.is_short()}, dtype,
                                  joining.results + first * SizeOf(dtype), places.data());
    } else {
      std::iota(places.begin(), places.begin() + count, 0);
    }
    Slots doubts;
    for (const int i : absl::MakeSpan(places.data(), count)) {
      Estimate value = EstimateOf(PairAt(pairs, i * width));
      if (mean)
        value = (width == 1 ? shared : Denominator(EstimateOf(PairAt(pairs, i * width + 1))))
                    .MeanOf(value);
      if (!StoreSum(joining, value, first + i)) doubts.Add(i);
    }
    if (doubts.begin() == doubts.end()) return;
    HostSum sum;
    HostSum divisor;
    for (const int i : doubts) {
      sum.Clear();
      divisor.Clear();
      if (width == 1) {
        divisor.AddTerms(weight);
      } else {
        divisor.AddSlot(pairs, spills[block], i * width + 1);
      }
      const double hi = PairAt(pairs, i * width).hi;
      if (!std::isfinite(hi) ||
          (mean && (divisor.Lead().magnitude == 0 || divisor.Lead().negative))) {
        // No reduction gives such a state.
        StoreResult(joining, Scalar::Float(NAN), first + i);
        continue;
      }
      sum.AddSlot(pairs, spills[block], i * width);
      StoreExact(joining, sum, mean ? sum.DivideBy(divisor) : sum.Lead(), first + i);
    }
  });
}

}  // namespace tensorreduce
