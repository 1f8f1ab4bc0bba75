#include "server/engine/accumulators/contribution_digest.h"

#include <cstdint>

#include "server/engine/digest.h"

namespace tensorreduce::accumulators {
namespace {

class Description {
 public:
  template <typename Number>
  void Add(Number number) {
    digest_.Add(std::string_view(reinterpret_cast<const char*>(&number), sizeof number));
  }
  void AddList(const Extents& list) {
    Add<int64_t>(std::ssize(list));
    for (const int64_t number : list) Add(number);
  }
  void AddText(std::string_view text) {
    Add<int64_t>(std::ssize(text));
    digest_.Add(text);
  }
  absl::uint128 value() const { return digest_.value(); }

 private:
  Digest digest_;
};

}  // namespace

absl::uint128 PartDigest(std::string_view key, const View& view, const Placement& placement,
                         absl::uint128 of_bytes) {
  Description description;
  description.AddText(key);
  description.Add(static_cast<int64_t>(view.dtype()));
  description.AddList(view.shape());
  description.AddList(view.strides());
  description.Add(view.offset());
  description.AddList(placement.origin);
  description.AddList(placement.full_shape);
  description.Add(of_bytes);
  return description.value();
}

absl::uint128 WithOperands(absl::uint128 part, const Operands& operands,
                           const ByRole<absl::uint128>& of_bytes) {
  if (!operands.any()) return part;
  Description description;
  description.Add(part);
  for (const Role role : kOperandRoles) {
    if (operands.Has(role))
      description.Add(PartDigest(kRoleNames[role], operands.view(role), {}, of_bytes[role]));
  }
  description.Add(operands.groups);
  description.Add<int64_t>(operands.same_is_zero ? 1 : 0);
  return description.value();
}

absl::uint128 ContributionDigest(double weight, absl::Span<const absl::uint128> parts) {
  Description description;
  description.Add(weight);
  for (const absl::uint128 part : parts) description.Add(part);
  return description.value();
}

}  // namespace tensorreduce::accumulators
