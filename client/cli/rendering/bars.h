// A histogram as bars, for a terminal.

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_BARS_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_BARS_H_

#include <string>

#include "tensor/tensor.h"

namespace tensorreduce::cli {

// A line for each bin. Both are flat and row-major: int64 counts, and one more float64 edge.
std::string RenderBars(const Tensor& counts, const Tensor& edges);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_BARS_H_
