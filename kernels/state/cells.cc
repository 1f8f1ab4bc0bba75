#include "kernels/state/cells.h"

#include "kernels/ops/families.h"
#include "kernels/ops/join.h"
#include "kernels/ops/sparse_cell.h"

namespace tensorreduce {
namespace {

template <typename Cell>
struct Typed {
  static_assert(sizeof(Cell) % 8 == 0 && std::endian::native == std::endian::little);

  static constexpr bool kFloat = requires { Cell::FromResult(0.0); };
  static constexpr bool kInteger = requires { &Cell::Hold; };

  static bool Valid(const std::byte* cells, int64_t count) {
    if constexpr (requires(Cell cell) { cell.Valid(); }) {
      for (int64_t i = 0; i < count; ++i) {
        if (!LoadAs<Cell>(cells + i * sizeof(Cell)).Valid()) return false;
      }
    }
    return true;
  }

  static void JoinAll(const Joining& joining, const std::byte* cells, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) Join(joining, LoadAs<Cell>(cells + i * sizeof(Cell)), i);
  }

  static bool Hold([[maybe_unused]] Scalar result, [[maybe_unused]] const ReducerSpec& spec,
                   std::byte* to) {
    Cell cell{};
    bool held = kFloat;
    if constexpr (kFloat) cell = Cell::FromResult(result.ToDouble());
    if constexpr (kInteger) held = cell.Hold(result, spec);
    StoreAs(to, cell);
    return held;
  }
};

template <typename Cell>
CellOps SparseOps() {
  using T = Typed<SparseCell<Cell>>;
  const auto hold = [](Scalar result, const ReducerSpec& spec, std::byte* to) {
    StoreAs<uint64_t>(to + sizeof(Cell), 1);
    return Typed<Cell>::Hold(result, spec, to);
  };
  return {sizeof(SparseCell<Cell>), T::Valid, T::JoinAll, hold};
}

}  // namespace

CellOps CellOpsFor(Op op, DType mapped_dtype, bool sparse) {
  if (sparse && InfoOf(op).IsExtreme()) {
    return IsFloat(mapped_dtype) ? SparseOps<ExtremeFamily::Cell<double>>()
                                 : SparseOps<ExtremeFamily::Cell<int64_t>>();
  }
  return VisitCell(op, mapped_dtype, []<typename Cell>(TypeTag<Cell>) {
    if constexpr (std::is_void_v<Cell>) {
      return CellOps{};
    } else {
      using T = Typed<Cell>;
      return CellOps{sizeof(Cell), T::Valid, T::JoinAll, T::Hold};
    }
  });
}

}  // namespace tensorreduce
