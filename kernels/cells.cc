#include "kernels/cells.h"

#include <cstring>

#include "kernels/ops/families.h"

namespace tensorreduce {
namespace {

template <typename Cell>
struct Typed {
  static_assert(sizeof(Cell) <= kMaxCellBytes && sizeof(Cell) % 8 == 0 &&
                std::endian::native == std::endian::little);

  static Cell Load(const std::byte* cells, int64_t i) {
    Cell cell;
    std::memcpy(&cell, cells + i * sizeof(Cell), sizeof(Cell));
    return cell;
  }

  static void Combine(const std::byte* earlier, std::byte* later, int64_t count,
                      const ReducerSpec& spec) {
    CellWriter out(later);
    for (int64_t i = 0; i < count; ++i)
      out.Put(Cell::Combine(Load(earlier, i), Load(later, i), spec));
  }

  static void Weigh(std::byte* cells, int64_t count, double weight) {
    if constexpr (requires(Cell cell) { cell.Weighted(weight); }) {
      CellWriter out(cells);
      for (int64_t i = 0; i < count; ++i) out.Put(Load(cells, i).Weighted(weight));
    }
  }

  static bool Valid(const std::byte* cells, int64_t count) {
    if constexpr (requires(Cell cell) { cell.Valid(); }) {
      for (int64_t i = 0; i < count; ++i) {
        if (!Load(cells, i).Valid()) return false;
      }
    }
    return true;
  }

  static Scalar Finish(const std::byte* cell, const ReducerSpec& spec) {
    return Load(cell, 0).Finish(spec);
  }

  static bool FromResult(Scalar result, std::byte* cell, const ReducerSpec& spec) {
    const std::optional<Cell> made = Cell::FromResult(result, spec);
    if (made) CellWriter(cell).Put(*made);
    return made.has_value();
  }
};

}  // namespace

CellOps CellOpsFor(Op op, DType mapped_dtype) {
  return VisitCell(op, mapped_dtype, []<typename Cell>(TypeTag<Cell>) {
    using T = Typed<Cell>;
    CellOps ops{sizeof(Cell), T::Combine, T::Weigh, T::Valid, T::Finish, nullptr};
    if constexpr (requires { Cell::FromResult; }) ops.from_result = T::FromResult;
    return ops;
  });
}

}  // namespace tensorreduce
