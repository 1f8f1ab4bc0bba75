// Every Prometheus metric of the server is named and recorded here. Thread-safe. No label holds
// anything that a caller wrote, so the series are few.
//
//   Metrics metrics;
//   TR_ASSIGN_OR_RETURN(const auto port, metrics.Serve(address, read));
//   metrics.Record(record, absl::StatusCode::kOk, seconds);

#ifndef TENSORREDUCE_SERVER_MONITORING_METRICS_H_
#define TENSORREDUCE_SERVER_MONITORING_METRICS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/listen_address.h"
#include "server/monitoring/call_record.h"

namespace tensorreduce {

class Backend;

class Metrics {
 public:
  // What is read at each scrape, and so costs a call nothing.
  struct Readings {
    std::string backend;
    bool serving = false;
    // By flag, as in GetServerInfo.
    std::map<std::string, int64_t> limits;
    std::map<std::string, int64_t> usage;
    bool stale_credentials = false;
    std::optional<absl::Time> certificate_expiry;
  };

  // It serves until it is destroyed, and must not outlive the metrics.
  struct Port {
    virtual ~Port() = default;
    // HOST:PORT, with the port that was bound.
    std::string address;
  };

  Metrics();

  // Plain HTTP, at /metrics. `read` is called on the port's threads.
  absl::StatusOr<std::unique_ptr<Port>> Serve(const ListenAddress& address,
                                              std::function<Readings()> read);

  // A call that never reached its service has no `seconds`.
  void Record(const CallRecord& call, absl::StatusCode code, std::optional<double> seconds);
  // `backend`, counting the use of its leases. It must not outlive the metrics.
  std::unique_ptr<Backend> Metered(std::unique_ptr<Backend> backend);

 private:
  class Calls;

  std::shared_ptr<Calls> calls_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_MONITORING_METRICS_H_
