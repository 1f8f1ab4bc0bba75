// A reduction's operands: a mask, weights, a tensor to subtract and labels (docs/operands.md).

#ifndef TENSORREDUCE_KERNELS_OPERANDS_OPERANDS_H_
#define TENSORREDUCE_KERNELS_OPERANDS_OPERANDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "kernels/operands/roles.h"
#include "kernels/ops/op.h"
#include "kernels/plan/layout.h"
#include "tensor/scalar.h"
#include "tensor/view.h"

namespace tensorreduce {

// With `by`, so that the outputs can be sorted by 32-bit keys.
inline constexpr int64_t kMaxGroupedResults = INT32_MAX;

// Each weight of a var or std is below this, so that weighted squares and counts can't overflow.
inline constexpr double kVarianceWeightLimit = 0x1p128;

struct Operand {
  View view;
  // In the backend's memory, once it is there.
  const std::byte* buffer = nullptr;
};

// The fields mean what their namesakes in reduce.proto do.
struct Operands {
  bool Has(Role role) const { return of[role].has_value(); }
  bool any() const { return Has(kWhere) || Has(kWeights) || Has(kMinus) || Has(kBy); }
  // Requires Has(role).
  const View& view(Role role) const;

  // Validated for the op, and with the input's shape.
  absl::StatusOr<Operands> Against(const View& input, Op op, DimMask reduced) const;
  // That of the elements which they make of an input's.
  DType FormedDType(DType input) const;
  // The operands that these have, as `others` has them.
  Operands TakenFrom(const Operands& others) const;
  // Their share of a box of the input.
  Operands Box(const Extents& origin, const Extents& shape) const;

  // That of kInput is unset.
  ByRole<std::optional<Operand>> of;
  int64_t groups = 0;
  bool same_is_zero = false;
};

// INVALID_ARGUMENT unless they are integers.
absl::Status CheckLabels(const View& labels);
// From the greatest of the labels, for a caller that gave no number.
absl::StatusOr<int64_t> GroupsUpTo(Scalar greatest);
absl::Status LabelError(Scalar label, int64_t groups);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_OPERANDS_H_
