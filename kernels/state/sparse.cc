#include "kernels/state/sparse.h"

#include <array>
#include <utility>

#include "kernels/state/sums.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

void MakeSparse(Op op, const std::byte* plain, const Terms& weight, int count, std::byte* to,
                Terms& terms) {
  if (op != Op::kMean) {
    for (int64_t i = 0; i < count; ++i)
      StoreAs(to + i * 16, std::array<uint64_t, 2>{LoadAs<uint64_t>(plain + i * 8), 1});
    return;
  }
  Pair shared = {};
  Terms of_shared;
  AddLeftovers(reinterpret_cast<std::byte*>(&shared), of_shared, weight);
  const Terms own = std::exchange(terms, {});
  auto next = own.begin();
  for (int i = 0; i < count; ++i) {
    StoreAs(to + i * 2 * sizeof(Pair), std::array{PairAt(plain, i), shared});
    for (; next != own.end() && next->slot == i; ++next)
      terms.push_back({static_cast<uint16_t>(2 * i), next->place, next->digit});
    for (const Term& term : of_shared)
      terms.push_back({static_cast<uint16_t>(2 * i + 1), term.place, term.digit});
  }
}

absl::Status MakeSparse(State& state, HostWork host) {
  StateHeader& header = state.header;
  const int each = header.cell_bytes();
  header.uneven = true;
  if (state.cells.size() == 0) return absl::OkStatus();
  Pair shared = {};
  Terms of_shared;
  AddLeftovers(reinterpret_cast<std::byte*>(&shared), of_shared, state.weight);
  TR_RETURN_IF_ERROR(host.Charge(header.outputs() * BytesOf(of_shared)));
  const HostBytes plain = std::exchange(state.cells, HostBytes(2 * state.cells.size()));
  state.spills.Resize(header.outputs());
  return ForEachBlock(header.outputs(), host.pool, [&](int64_t block, int64_t first, int count) {
    MakeSparse(header.op, plain.data() + first * each, state.weight, count,
               state.cells.data() + first * 2 * each, state.spills[block]);
  });
}

}  // namespace tensorreduce
