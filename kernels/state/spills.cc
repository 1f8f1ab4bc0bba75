#include "kernels/state/spills.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tensorreduce {
namespace {

absl::Span<const Term> TermsOf(absl::Span<const Term> terms, int slot) {
  const auto found =
      std::ranges::equal_range(terms, slot, {}, [](Term term) { return int{term.slot}; });
  return {found.begin(), found.size()};
}

// The Pair that holds `sum`, or else the mark. It spoils `sum`.
Pair Keep(HostSum& sum, int slot, Terms& terms) {
  const size_t before = terms.size();
  sum.AppendTo(terms, slot);
  const double hi = sum.Lead().ToDouble(false);
  // Only forged states come to so much.
  if (terms.size() > before && terms.back().place > kMaxPlace) {
    terms.resize(before);
    return {hi, 0};
  }
  if (!std::isfinite(hi)) return kSpilled;
  sum.Add(-Dyadic::Of(hi));
  const double lo = sum.Lead().ToDouble(false);
  sum.Add(-Dyadic::Of(lo));
  if (sum.Lead().magnitude != 0) return kSpilled;
  terms.resize(before);
  return {hi, lo};
}

}  // namespace

void HostSum::AddTerms(absl::Span<const Term> terms, Dyadic factor) {
  for (const auto [slot, place, digit] : terms)
    AddProduct({static_cast<uint64_t>(std::abs(int64_t{digit})), 32 * place, digit < 0}, factor);
}

void HostSum::AddSlot(const std::byte* pairs, absl::Span<const Term> terms, int slot,
                      Dyadic factor) {
  const Pair pair = PairAt(pairs, slot);
  if (IsSpilled(pair)) return AddTerms(TermsOf(terms, slot), factor);
  AddProduct(Dyadic::Of(pair.hi), factor);
  AddProduct(Dyadic::Of(pair.lo), factor);
}

void HostSum::AppendTo(Terms& terms, int slot) {
  Carry();
  for (int place = begin(); place < end(); ++place) {
    if ((*this)[place] == 0) continue;
    terms.push_back({static_cast<uint16_t>(slot), static_cast<int16_t>(place),
                     static_cast<int32_t>((*this)[place])});
  }
}

void Amend(std::byte* pairs, Terms& terms, const Slots& slots,
           absl::FunctionRef<void(int, HostSum&)> add) {
  if (slots.begin() == slots.end() && terms.empty()) return;
  Terms kept;
  auto old = terms.begin();
  const auto keep_before = [&](int slot) {
    for (; old != terms.end() && old->slot <= slot; ++old) {
      if (old->slot < slot && IsSpilled(PairAt(pairs, old->slot))) kept.push_back(*old);
    }
  };
  HostSum sum;
  for (const int slot : slots) {
    keep_before(slot);
    if (!std::isfinite(PairAt(pairs, slot).hi)) continue;
    sum.Clear();
    sum.AddSlot(pairs, terms, slot);
    add(slot, sum);
    StoreAs(pairs + slot * sizeof(Pair), Keep(sum, slot, kept));
  }
  keep_before(UINT16_MAX);
  terms = Terms(kept.begin(), kept.end());
}

void AddLeftovers(std::byte* pairs, Terms& terms, const Terms& leftovers) {
  Slots slots;
  for (size_t i = 0; i < leftovers.size(); ++i) {
    if (i == 0 || leftovers[i].slot != leftovers[i - 1].slot) slots.Add(leftovers[i].slot);
  }
  Amend(pairs, terms, slots,
        [&](int slot, HostSum& sum) { sum.AddTerms(TermsOf(leftovers, slot)); });
}

void Compact(Terms& terms) {
  std::ranges::sort(terms, {}, &Term::slot);
  Terms joined;
  HostSum sum;
  for (size_t i = 0; i < terms.size(); ++i) {
    sum.AddTerms({&terms[i], 1});
    if (i + 1 < terms.size() && terms[i + 1].slot == terms[i].slot) continue;
    sum.AppendTo(joined, terms[i].slot);
    sum.Clear();
  }
  terms = std::move(joined);
}

}  // namespace tensorreduce
