// The options that only finish a reduction, validated: the shape and type of its output.

#ifndef TENSORREDUCE_KERNELS_STATE_FINISHING_H_
#define TENSORREDUCE_KERNELS_STATE_FINISHING_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/reduction.h"
#include "kernels/plan/layout.h"
#include "tensor/view.h"

namespace tensorreduce {

// What was reduced: the dims, and the sizes of those that remain.
struct Footprint {
  DimMask reduced = 0;
  Extents kept_shape;

  int rank() const { return static_cast<int>(kept_shape.size()) + std::popcount(reduced); }
  Extents OutputShape(bool keepdim) const;
};

// `field` names the dim in messages. The result is in [0, rank).
absl::StatusOr<int> ResolveDim(int dim, int rank, std::string_view field);
absl::StatusOr<DimMask> ResolveDims(const Reduction& reduction, int rank);

// `asked`, or else `usual`. A float can't become an integer.
absl::StatusOr<DType> ResolveOutputDType(DType usual, std::optional<DType> asked,
                                         std::string_view field);

// INVALID_ARGUMENT, naming `field`, unless results of that op and dtype can wrap.
absl::Status CheckWraps(Op op, DType dtype, std::string_view field);

struct Finishing {
  Op op = Op::kSum;
  bool keepdim = false;
  double correction = 0;
  Function post = Function::kNone;
  DType dtype = DType::kFloat32;
  bool wrap = false;

  // `field` names where the output dtype came from.
  static absl::StatusOr<Finishing> Create(const Reduction& reduction, DType mapped_dtype,
                                          std::string_view field = "reduction.out_dtype");
};

// count * size, or 2^63 - 1 if that is more.
int64_t SaturatingBytes(int64_t count, int64_t size);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_FINISHING_H_
