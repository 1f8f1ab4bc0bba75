// What an accumulator was created with, in the types that jobs take.
//
//   TR_ASSIGN_OR_RETURN(const Rules rules, Rules::Of(definition));
//   for (const Reduction& reduction : rules.For(dtype, beside_floats)) ...

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_RULES_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_RULES_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/reduction.h"
#include "server/engine/accumulators/store.h"
#include "tensor/view.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {

inline constexpr size_t kMaxKeyBytes = 1024;
inline constexpr int kMaxParts = 65'536;
inline constexpr size_t kMaxFormBytes = size_t{1} << 20;

// All of a new accumulator's definition but its name and times. INVALID_ARGUMENT for options that
// don't go together, or that no contribution could meet.
absl::StatusOr<Definition> Define(const v1::Accumulator& asked);

struct Rules {
  static absl::StatusOr<Rules> Of(const Definition& definition);

  // The reductions of a tensor, with the dtype that each result is to have.
  std::vector<Reduction> For(DType dtype, bool beside_floats) const;
  // INVALID_ARGUMENT unless `like`, if there is one, has such a tensor. `field` is its part.
  absl::Status CheckLike(const std::string& key, const View& view, std::string_view field) const;
  // Whether it can be taken from the contributions' elements in row-major order.
  bool IsDense(const Reduction& reduction) const;

  // Its inputs, but for the ttl.
  v1::Accumulator message;
  std::vector<Reduction> reductions;
  std::map<std::string, View> like;
  // Contributions are kept, and reduced at each read. There are no cells.
  bool keeps = false;
  // Every reduction is dense.
  bool dense = false;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_RULES_H_
