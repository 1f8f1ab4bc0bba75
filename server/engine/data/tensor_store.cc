#include "server/engine/data/tensor_store.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "proto/error_reason.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// So that the quota bounds the number of tensors too.
constexpr int64_t kLeastCharge = 4096;

absl::Status Missing(const std::string& id) {
  return absl::NotFoundError(
      absl::StrFormat("this server has no %s/%s; one is gone once it is deleted, it expires or the "
                      "server restarts",
                      kStoredTensors, id));
}

absl::Status Taken(const std::string& id) {
  return absl::AlreadyExistsError(absl::StrFormat(
      "%s/%s exists already; replace it, delete it or choose another id", kStoredTensors, id));
}

}  // namespace

bool TensorStore::Charge(int64_t bytes) {
  int64_t used = used_;
  while (bytes <= quota_ - used) {
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  return false;
}

absl::StatusOr<std::shared_ptr<StoredTensor>> TensorStore::Allocate(const View& view, int64_t bytes,
                                                                    absl::Time now) {
  const int64_t charge = std::max(bytes, kLeastCharge);
  if (charge > quota_ - used_) Sweep(now);
  if (!Charge(charge)) {
    return OverLimit(
        absl::ResourceExhaustedError(absl::StrFormat(
            "the tensor needs %d bytes, and stored tensors hold %d; the server's limit "
            "is %d (--max-stored-bytes)",
            charge, used_bytes(), quota_)),
        "max-stored-bytes");
  }
  std::shared_ptr<StoredTensor> tensor(new StoredTensor{.view = view, .bytes = bytes},
                                       [this, charge](const StoredTensor* gone) {
                                         delete gone;
                                         used_ -= charge;
                                       });
  TR_ASSIGN_OR_RETURN(tensor->buffer, backend_.Allocate(bytes));
  return tensor;
}

std::shared_ptr<const StoredTensor> TensorStore::Live(const std::string& id, absl::Time now) const {
  const auto found = tensors_.find(id);
  return found != tensors_.end() && now < found->second->expires ? found->second : nullptr;
}

absl::Status TensorStore::CheckFree(const std::string& id, absl::Time now) const {
  return Find(id, now).ok() ? Taken(id) : absl::OkStatus();
}

absl::Status TensorStore::Insert(const std::string& id, std::shared_ptr<const StoredTensor> tensor,
                                 bool replace, absl::Time now) {
  const absl::MutexLock lock(mutex_);
  if (!replace && Live(id, now)) return Taken(id);
  tensors_[id].swap(tensor);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const StoredTensor>> TensorStore::Find(const std::string& id,
                                                                      absl::Time now) const {
  const absl::ReaderMutexLock lock(mutex_);
  if (std::shared_ptr<const StoredTensor> tensor = Live(id, now)) return tensor;
  return Missing(id);
}

absl::Status TensorStore::Erase(const std::string& id, absl::Time now) {
  std::shared_ptr<const StoredTensor> gone;
  const absl::MutexLock lock(mutex_);
  gone = Live(id, now);
  if (!gone) return Missing(id);
  tensors_.erase(id);
  return absl::OkStatus();
}

std::vector<TensorStore::Entry> TensorStore::List(const std::string& after, int count,
                                                  absl::Time now) const {
  std::vector<Entry> entries;
  const absl::ReaderMutexLock lock(mutex_);
  for (auto next = tensors_.upper_bound(after);
       next != tensors_.end() && std::ssize(entries) < count; ++next) {
    if (now < next->second->expires) entries.emplace_back(*next);
  }
  return entries;
}

void TensorStore::Sweep(absl::Time now) {
  std::vector<std::shared_ptr<const StoredTensor>> gone;
  const absl::MutexLock lock(mutex_);
  std::erase_if(tensors_, [&](const auto& entry) {
    if (now < entry.second->expires) return false;
    gone.push_back(entry.second);
    return true;
  });
}

}  // namespace tensorreduce
