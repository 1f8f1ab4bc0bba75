// What named things have in common: ids, names, times to live and pages. Every error is
// INVALID_ARGUMENT and names its field.

#ifndef TENSORREDUCE_SERVER_ENGINE_RESOURCES_H_
#define TENSORREDUCE_SERVER_ENGINE_RESOURCES_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"

namespace tensorreduce {

// An id that passes is safe to show as it is.
absl::Status CheckId(std::string_view id, std::string_view field);
// The id in "`collection`/id".
absl::StatusOr<std::string> IdOfName(std::string_view name, std::string_view collection,
                                     std::string_view field);

// A positive duration of at most 100 years.
absl::StatusOr<absl::Duration> ReadTtl(const google::protobuf::Duration& ttl,
                                       std::string_view field);
google::protobuf::Timestamp ToTimestamp(absl::Time time);

struct Page {
  int size;
  // The page starts with the first id above this one.
  std::string after;
};

absl::StatusOr<Page> ReadPage(int32_t page_size, std::string_view page_token);
// For the page after the one that ends with `last_id`.
std::string PageToken(std::string_view last_id);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_RESOURCES_H_
