// States as bytes. docs/state-format.md describes the format, which every later release must read.

#ifndef TENSORREDUCE_KERNELS_STATE_STATE_FORMAT_H_
#define TENSORREDUCE_KERNELS_STATE_STATE_FORMAT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/state/state.h"

namespace tensorreduce {

absl::Cord EncodeState(State state);

// The most that EncodeState gives for a state with this header, but for spills and a weight of many
// digits, or 2^63 - 1 if that is more.
int64_t EncodedSize(const StateHeader& header, int64_t count);

// Anything but a whole, undamaged state is INVALID_ARGUMENT. `field` names it in messages.
absl::StatusOr<State> DecodeState(const absl::Cord& bytes, std::string_view field);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_STATE_FORMAT_H_
