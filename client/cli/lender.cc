#include "client/cli/lender.h"

#include "absl/strings/str_cat.h"
#include "tensor/io/bytes/mapping.h"

namespace tensorreduce::cli {

void Lender::Lend(v1::Tensor& tensor) {
  if (tensor.data().empty()) return;
  const std::scoped_lock lock(mutex_);
  if (!watch_) watch_.emplace();
  const std::string name = absl::StrCat("lent/", lent_.size());
  lent_[name] = tensor.data();
  tensor.set_stored_tensor(name);
}

absl::Status Lender::TakeBack() {
  const std::scoped_lock lock(mutex_);
  absl::Status status = watch_ ? watch_->Check() : absl::OkStatus();
  watch_.reset();
  lent_.clear();
  return status;
}

std::optional<int64_t> Lender::SizeOf(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = lent_.find(name);
  return found == lent_.end() ? std::nullopt : std::optional<int64_t>(found->second.size());
}

absl::StatusOr<absl::Cord> Lender::Read(std::string_view name, int64_t offset, int64_t size) {
  const std::scoped_lock lock(mutex_);
  const auto found = lent_.find(name);
  // A call that timed out may still be reading.
  if (found == lent_.end()) return absl::CancelledError("the input is no longer lent");
  return watch_->Take(Transient(found->second.Subcord(offset, size)));
}

}  // namespace tensorreduce::cli
