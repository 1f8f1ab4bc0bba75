// Keeps the calls on named things to one replica of a name. gRPC's pick_first would move on when
// that replica is down, and another's NOT_FOUND would then seem to settle a contribution in doubt.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_HOME_H_
#define TENSORREDUCE_CLIENT_INTERNAL_HOME_H_

#include <atomic>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/internal/address.h"
#include "client/internal/link.h"

namespace tensorreduce::client_internal {

// The IP addresses that the system has for a name. Empty if the lookup fails.
std::vector<std::string> LookUp(const std::string& host);

// Thread-safe.
class Home {
 public:
  // To an IP address. Null until the first such call connects.
  LinkPtr link();
  // Where a link that replaces `old` may go, in an order that all clients agree on. `hosts` come
  // from a new lookup of `name`, as an old address may have passed to another replica.
  absl::StatusOr<std::vector<Address>> Candidates(const LinkPtr& old, const Address& name,
                                                  const std::vector<std::string>& hosts);
  // Returns the link to use, which is not `fresh` if another thread has replaced `old` first.
  LinkPtr Replace(const LinkPtr& old, LinkPtr fresh);

 private:
  absl::Mutex mutex_;
  LinkPtr link_ ABSL_GUARDED_BY(mutex_);
  // Two addresses of one family have been seen at once. One server may have one of each.
  std::atomic<bool> several_ = false;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_HOME_H_
