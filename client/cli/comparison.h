// Measures how far two tensors are apart, a bounded box at a time.

#ifndef TENSORREDUCE_CLIENT_CLI_COMPARISON_H_
#define TENSORREDUCE_CLIENT_CLI_COMPARISON_H_

#include <cstdint>

#include "absl/status/status.h"
#include "client/cli/session.h"
#include "tensor/tensor.h"

namespace tensorreduce::cli {

struct Difference {
  double Relative() const;
  double Cosine() const;

  int64_t unequal = 0;
  double most = 0;
  // No float64 could hold every sum of squares.
  long double apart = 0, dot = 0, of_a = 0, of_b = 0;
};

class Comparison {
 public:
  // `elements` are those of all the tensors to come, for the progress that it shows.
  Comparison(const Client& client, Session& session, int64_t elements)
      : client_(client), session_(session), left_(elements) {}

  // The two have one shape.
  absl::Status Add(const Tensor& a, const Tensor& b, Difference& totals);

 private:
  // With `only_finite`, the norms and the dot product leave out where either is not finite.
  absl::Status Call(const Tensor& a, const Tensor& b, bool only_finite, Difference& totals);

  const Client& client_;
  Session& session_;
  int64_t done_ = 0;
  int64_t left_;
};

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMPARISON_H_
