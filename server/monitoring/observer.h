// Turns the end of a call into metrics and a line of the log. Thread-safe.

#ifndef TENSORREDUCE_SERVER_MONITORING_OBSERVER_H_
#define TENSORREDUCE_SERVER_MONITORING_OBSERVER_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "server/monitoring/call_record.h"
#include "spdlog/fwd.h"

namespace google::protobuf {
class ServiceDescriptor;
}  // namespace google::protobuf
namespace grpc {
class CallbackServerContext;
}  // namespace grpc

namespace tensorreduce {

class Metrics;

class Observer {
 public:
  // All three must outlive it. `metrics` may be null.
  Observer(const google::protobuf::ServiceDescriptor& service, spdlog::logger& log,
           Metrics* metrics);

  // If not, a call that succeeds needn't be reported.
  bool wants_details() const { return wants_details_; }

  // A call that gets a line in the log also gets that line's id, as the trailer `x-request-id`.
  void Ended(grpc::CallbackServerContext& context, const absl::Status& status,
             const CallRecord& record);
  // For a call that never reached its service. Both strings are whatever the caller sent.
  void Refused(std::string_view path, std::string_view traceparent, const absl::Status& status);

 private:
  const google::protobuf::ServiceDescriptor& service_;
  spdlog::logger& log_;
  Metrics* const metrics_;
  const bool wants_details_;
  // It starts at random, so that replicas and restarts don't share ids.
  std::atomic<uint64_t> next_id_;
  std::atomic<int64_t> refusals_ = 0;
  std::atomic<int64_t> next_warning_seconds_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_MONITORING_OBSERVER_H_
