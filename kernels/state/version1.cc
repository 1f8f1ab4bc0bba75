#include "kernels/state/version1.h"

#include <cmath>
#include <new>
#include <utility>

#include "kernels/ops/prod.h"
#include "kernels/state/sums.h"

namespace tensorreduce {
namespace {

bool IsIntegerTotal(const StateHeader& header) {
  return InfoOf(header.op).result == ResultRule::kTotal && !IsFloat(header.mapped_dtype());
}

// Those of floats start with a Wide, and a mean's then has its count.
bool UpgradeSums(State& state, const HostBytes& old) {
  // Weights took a float64 no further than this.
  constexpr int64_t kMaxExponent = 2300;
  const StateHeader& header = state.header;
  const int each = CellBytesInVersion1(header);
  const int width = header.pairs_per_cell();
  double weight = 0;
  bool valid = true;
  state.spills.Resize(header.outputs());
  const absl::Status status =
      ForEachBlock(header.outputs(), nullptr, [&](int64_t block, int64_t first, int count) {
        std::byte* const pairs = state.cells.data() + first * width * sizeof(Pair);
        const auto cell = [&](int i) { return old.data() + (first + i) * each; };
        Slots scaled;
        for (int i = 0; i < count; ++i) {
          auto [pair, exponent] = LoadAs<Wide>(cell(i));
          if (!std::isfinite(pair.hi)) pair.lo = 0, exponent = 0;
          valid &= std::isfinite(pair.lo) && exponent >= -kMaxExponent && exponent <= kMaxExponent;
          if (exponent != 0 && valid) scaled.Add(i * width);
          StoreAs(pairs + i * width * sizeof(Pair), exponent == 0 ? pair : Pair{});
          if (header.op != Op::kMean) continue;
          const auto own = LoadAs<double>(cell(i) + sizeof(Wide));
          valid &= own >= 0 && std::isfinite(own);
          weight = std::fmax(weight, own);
          if (width == 2) StoreAs(pairs + (i * width + 1) * sizeof(Pair), Pair{own, 0});
        }
        Amend(pairs, state.spills[block], scaled, [&](int slot, HostSum& sum) {
          const auto [pair, exponent] = LoadAs<Wide>(cell(slot / width));
          for (const double part : {pair.hi, pair.lo})
            sum.AddProduct(Dyadic::Of(part), {1, static_cast<int>(exponent), false});
        });
      });
  if (!status.ok()) throw std::bad_alloc();
  if (valid) state.weight = AddWeights({}, WeightOf(1), weight);
  return valid;
}

}  // namespace

int CellBytesInVersion1(const StateHeader& header) {
  if (IsIntegerTotal(header)) return sizeof(uint64_t);
  if (!header.sums()) return header.cell_bytes();
  return sizeof(Wide) + (header.op == Op::kMean ? sizeof(double) : 0);
}

bool UpgradeFromVersion1(State& state) {
  const StateHeader& header = state.header;
  if (!header.sums() && !IsIntegerTotal(header)) return true;
  const HostBytes old =
      std::exchange(state.cells, HostBytes(header.outputs() * header.cell_bytes()));
  if (!IsIntegerTotal(header)) return UpgradeSums(state, old);
  for (int64_t i = 0, outputs = header.outputs(); i < outputs; ++i) {
    const auto bits = LoadAs<uint64_t>(old.data() + i * sizeof(uint64_t));
    const auto whole =
        IntegerProduct::Of(IntegerFromBits(bits, !IsUnsignedInteger(header.dtype)).integer());
    if (header.sums()) {
      StoreAs(state.cells.data() + i * sizeof(Pair), whole.value.pair);
    } else {
      StoreAs(state.cells.data() + i * sizeof whole, whole);
    }
  }
  return true;
}

}  // namespace tensorreduce
