// What tells a contribution's retry from other contents. Durable accumulators store digests, so
// what goes into one must stay as it is.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_CONTRIBUTION_DIGEST_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_CONTRIBUTION_DIGEST_H_

#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/types/span.h"
#include "kernels/operands/operands.h"
#include "kernels/ops/reduction.h"
#include "tensor/view.h"

namespace tensorreduce::accumulators {

absl::uint128 PartDigest(std::string_view key, const View& view, const Placement& placement,
                         absl::uint128 of_bytes);
// A part without operands keeps its digest.
absl::uint128 WithOperands(absl::uint128 part, const Operands& operands,
                           const ByRole<absl::uint128>& of_bytes);
// `parts` are in order of key.
absl::uint128 ContributionDigest(double weight, absl::Span<const absl::uint128> parts);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_CONTRIBUTION_DIGEST_H_
