// A naive reference for every reduction and scan, written from docs/semantics.md and sharing no
// arithmetic with kernels/. It gives each output's right value and the error that is allowed.
//
//   TR_ASSIGN_OR_RETURN(const reference::Answer answer, reference::Reduce(input, reduction));
//   TR_RETURN_IF_ERROR(reference::Check(answer, output));
//
// It takes some tens of nanoseconds for each input element, and 64 bytes for each output: to check
// a large result, give it a view of the inputs of a few outputs.
//
// Requests must be well formed. The errors that it does give are those that depend on dtypes and
// values: bit ops on floats, float to integer, an empty min, and an integer that doesn't fit.

#ifndef TENSORREDUCE_TESTS_REFERENCE_H_
#define TENSORREDUCE_TESTS_REFERENCE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/ops/reduction.h"
#include "tensor/tensor.h"
#include "tests/reference_fold.h"

namespace tensorreduce::reference {

struct Answer {
  DType dtype;
  std::vector<int64_t> shape;
  // Row-major.
  std::vector<Expected> elements;
};

struct Piece {
  Tensor input;
  double weight = 1;
};

// `accumulator` must be of a float dtype exactly when the op's usual result is.
absl::StatusOr<Answer> Reduce(const Tensor& input, const Reduction& reduction,
                              const std::optional<Tensor>& accumulator = std::nullopt);

// One reduction over the pieces, joined along the first reduced dim.
absl::StatusOr<Answer> ReducePieces(absl::Span<const Piece> pieces, const Reduction& reduction,
                                    const std::optional<Tensor>& accumulator = std::nullopt);

absl::StatusOr<Answer> Cumulate(const Tensor& input, const Scan& scan);

// OK when `output` has the answer's dtype and shape, and each element is an allowed value rounded
// once to that dtype. Otherwise the message gives the first wrong index, and what was wanted.
absl::Status Check(const Answer& answer, const Tensor& output);

// The op's usual result type, or nullopt for a bit op on floats.
std::optional<DType> ResultType(const Reduction& reduction, DType input);

}  // namespace tensorreduce::reference

#endif  // TENSORREDUCE_TESTS_REFERENCE_H_
