// A view cut into boxes of bounded size, so that it can be reduced as it arrives, in bounded memory
// and in steps short enough to cancel. The cuts depend on the view and the limits alone.
//
//   const Pieces pieces = Pieces::InMemoryOrder(view, {.bytes = 4 << 20});
//   for (int64_t i = 0; i < pieces.count(); ++i) Use(pieces[i]);

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECES_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECES_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "kernels/operands/operands.h"
#include "tensor/view.h"

namespace tensorreduce {

struct PieceLimits {
  // From a piece's first element in memory to its last.
  int64_t bytes = std::numeric_limits<int64_t>::max();
  int64_t elements = std::numeric_limits<int64_t>::max();
};

struct Piece {
  // In the same buffer as the whole.
  View view;
  // Its position in the whole.
  Extents origin;
  // Along each dim, how many pieces came before it.
  Extents turns;
  bool last = false;
  // Those of the job that it is given to, over the same box.
  Operands operands = {};
};

// Innermost first.
std::vector<int> MemoryOrder(const View& view);
// A dense view whose dims lie in memory in that order.
View DenseLike(const View& view, DType dtype);

class Pieces {
 public:
  // The dims whose bit is in `whole` are cut last, if at all.
  static Pieces InMemoryOrder(const View& view, PieceLimits limits, uint32_t whole = 0);
  // The same for a view that is read from a file, so with no long gap within a piece.
  static Pieces AroundGaps(const View& view, PieceLimits limits);
  // Each piece is a stretch of the row-major order.
  static Pieces InRowMajorOrder(const View& view, PieceLimits limits);
  // The same for the dims whose bit is not in `whole`. The others are cut last, if at all.
  static Pieces Across(const View& view, uint32_t whole, PieceLimits limits);
  // The same pieces, from the last to the first.
  Pieces Reversed() const;
  // The same pieces, of a view that starts at `origin` of a larger one.
  Pieces At(Extents origin) const;

  // 0 for an empty view.
  int64_t count() const { return count_; }
  Piece operator[](int64_t i) const;

  PieceLimits limits() const { return limits_; }
  // The dims that are cut, outermost first. A piece has one position of each but the last.
  std::vector<int> cut_dims() const;
  // The shape of the largest piece.
  const Extents& shape() const { return shape_; }
  int64_t TurnsAlong(int dim) const;
  // Positions along `dim` are visited from the highest down.
  bool Descends(int dim) const;

  // No two pieces interleave or overlap in memory.
  bool disjoint() const { return disjoint_; }
  // They are disjoint, and each lies after the one before.
  bool ascending() const;

 private:
  struct Cut {
    int dim;
    bool descends;
  };

  // `order` is outermost first.
  Pieces(const View& view, std::vector<Cut> order, PieceLimits limits);

  View view_;
  PieceLimits limits_;
  std::vector<Cut> cuts_;
  Extents shape_;
  Extents origin_;
  int64_t count_ = 0;
  bool disjoint_ = true;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECES_H_
