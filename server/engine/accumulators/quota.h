// The memory, or the disk, that all accumulators together may hold. Thread-safe.
//
//   Quota::Share share(quota);
//   TR_RETURN_IF_ERROR(share.Resize(bytes));  // Given back when `share` is destroyed.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_QUOTA_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_QUOTA_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace tensorreduce::accumulators {

class Quota {
 public:
  // It must not outlive its quota.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Force(0); }

    // RESOURCE_EXHAUSTED if the share would grow, and to more than there is room for.
    absl::Status Check(int64_t bytes) const;
    absl::Status Resize(int64_t bytes);
    // Whether or not there is room.
    void Force(int64_t bytes);

   private:
    absl::Status CheckLocked(int64_t bytes) const;
    void Set(int64_t bytes);

    Quota& quota_;
    int64_t bytes_ = 0;
  };

  // `flag` is a literal that names the limit, without its dashes.
  Quota(int64_t limit, std::string_view flag) : limit_(limit), flag_(flag) {}

  int64_t limit() const { return limit_; }
  std::string_view flag() const { return flag_; }
  int64_t used() const;

 private:
  const int64_t limit_;
  const std::string_view flag_;
  mutable absl::Mutex mutex_;
  int64_t used_ = 0;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_QUOTA_H_
