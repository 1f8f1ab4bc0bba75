// Reads an input's elements in row-major order, in pieces that stay in a core's cache. The pieces
// are the same whatever the input's storage and strides.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ROW_MAJOR_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ROW_MAJOR_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/running/addend.h"
#include "server/engine/data/input.h"

namespace tensorreduce::accumulators {

// `addend` is that of an elementwise reduction of the input, as elements.
MemoryNeed NeedForRowMajor(const Input& input, const running::Addend& addend);
// `use` gets the bytes of each piece in turn, after where they start.
absl::Status ReadRowMajor(Input& input, running::Addend addend, const Call& call,
                          absl::FunctionRef<absl::Status(int64_t, std::string_view)> use);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ROW_MAJOR_H_
