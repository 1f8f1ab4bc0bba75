// What a job returns, and how large that will be.

#ifndef TENSORREDUCE_KERNELS_STATE_OUTCOME_H_
#define TENSORREDUCE_KERNELS_STATE_OUTCOME_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/cord.h"
#include "tensor/tensor.h"
#include "tensor/view.h"

namespace tensorreduce {

struct State;

struct Outcome {
  // Row-major. Absent with `omit_output`.
  std::optional<Tensor> output;
  // With the output: the indices of a top-k, or the edges of a histogram.
  std::optional<Tensor> second_output;
  // In the format of docs/state-format.md. Present with `return_state` or `omit_output`.
  std::optional<absl::Cord> state;
  // The state itself, for a caller that asked for no finishing.
  std::shared_ptr<State> unfinished;
  // The normalized layout and the kernel chosen, for people.
  std::string plan;
  // Time spent waiting for the output to arrive from the backend once it was computed.
  double download_seconds = 0;
};

// Known before a job runs, so that limits can be checked first. Counts saturate at 2^63 - 1.
struct OutcomeSize {
  // Elements of the output, or of the state when there is no output.
  int64_t elements = 0;
  int64_t output_bytes = 0;
  int64_t state_bytes = 0;
  int64_t second_bytes = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_OUTCOME_H_
