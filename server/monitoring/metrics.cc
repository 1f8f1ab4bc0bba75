#include "server/monitoring/metrics.h"

#include <unistd.h>

#include <ctime>
#include <exception>
#include <fstream>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/metric_family.h"
#include "prometheus/registry.h"
#include "proto/version.h"
#include "server/engine/stopwatch.h"
#include "server/forwarding_backend.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::MetricFamily;
using prometheus::MetricType;

// A small kernel takes microseconds, and a huge stream minutes.
Histogram::BucketBoundaries SecondsBuckets() {
  return {1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300};
}

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGE_SIZE);
}

// The metrics that are read when they are asked for.
class Sampled final : public prometheus::Collectable {
 public:
  explicit Sampled(std::function<Metrics::Readings()> read) : read_(std::move(read)) {}

  std::vector<MetricFamily> Collect() const override {
    const Metrics::Readings now = read_();
    std::vector<MetricFamily> all = {
        {"tensorreduce_info",
         "Always 1.",
         MetricType::Gauge,
         {Sample(1, {{"backend", now.backend}, {"version", std::string(kVersion)}})}},
        Gauge("tensorreduce_serving", "1 while health says SERVING.", now.serving),
        ByFlag("tensorreduce_limit", "The value of each limit's flag.", now.limits),
        ByFlag("tensorreduce_usage", "How much of each limit is in use.", now.usage),
        Gauge("tensorreduce_credentials_stale",
              "1 while a bad file keeps older certificates or tokens in use.",
              now.stale_credentials),
        Gauge("process_resident_memory_bytes", "Resident memory.",
              static_cast<double>(ResidentBytes())),
        Total("process_cpu_seconds_total", "User and system CPU time.",
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC),
        Gauge("process_start_time_seconds", "When the server started.", UnixSeconds(start_)),
    };
    if (now.certificate_expiry) {
      all.push_back(Gauge("tensorreduce_certificate_expiry_timestamp_seconds",
                          "When the server's certificate expires.",
                          UnixSeconds(*now.certificate_expiry)));
    }
    return all;
  }

 private:
  static double UnixSeconds(absl::Time time) {
    return static_cast<double>(absl::ToUnixSeconds(time));
  }
  static prometheus::ClientMetric Sample(double value,
                                         std::vector<prometheus::ClientMetric::Label> labels = {}) {
    return {.label = std::move(labels), .counter = {value}, .gauge = {value}};
  }
  static MetricFamily Gauge(const char* name, const char* help, double value) {
    return {name, help, MetricType::Gauge, {Sample(value)}};
  }
  static MetricFamily Total(const char* name, const char* help, double value) {
    return {name, help, MetricType::Counter, {Sample(value)}};
  }
  static MetricFamily ByFlag(const char* name, const char* help,
                             const std::map<std::string, int64_t>& values) {
    MetricFamily family{name, help, MetricType::Gauge};
    for (const auto& [flag, value] : values)
      family.metric.push_back(Sample(static_cast<double>(value), {{"flag", flag}}));
    return family;
  }

  const std::function<Metrics::Readings()> read_;
  const absl::Time start_ = absl::Now();
};

class MeteredBackend final : public ForwardingBackend {
 public:
  MeteredBackend(std::unique_ptr<Backend> backend, prometheus::Registry& registry)
      : ForwardingBackend(std::move(backend)), registry_(registry) {}

  std::unique_ptr<Lease> Acquire() override {
    waiting_.Increment();
    const absl::Cleanup served = [this] { waiting_.Decrement(); };
    std::unique_ptr<Lease> lease = ForwardingBackend::Acquire();
    busy_.Increment();
    absl::Cleanup given_back = [this, held = Stopwatch()]() mutable {
      busy_seconds_.Increment(held.Lap());
      busy_.Decrement();
    };
    return std::unique_ptr<Lease>(new GuardedLease(std::move(lease), std::move(given_back)));
  }

 private:
  prometheus::Gauge& Gauge(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry_).Add({});
  }

  prometheus::Registry& registry_;
  prometheus::Gauge& busy_ =
      Gauge("tensorreduce_pool_busy", "How many of the --streams are in use.");
  prometheus::Gauge& waiting_ =
      Gauge("tensorreduce_pool_waiting", "Calls that wait for one of the --streams.");
  Counter& busy_seconds_ = prometheus::BuildCounter()
                               .Name("tensorreduce_pool_busy_seconds_total")
                               .Help("Time in use, over all the --streams.")
                               .Register(registry_)
                               .Add({});
};

struct HttpPort final : Metrics::Port {
  HttpPort(const ListenAddress& listen, const std::string& ports, std::shared_ptr<Sampled> metrics)
      : sampled(std::move(metrics)),
        exposer(std::vector<std::string>{"listening_ports", ports, "num_threads", "4",
                                         "request_timeout_ms", "5000"}) {
    exposer.RegisterCollectable(sampled);
    address = listen.WithPort(exposer.GetListeningPorts().at(0));
  }

  std::shared_ptr<Sampled> sampled;
  prometheus::Exposer exposer;
};

// In CivetWeb's syntax, to be tried in order. To gRPC a wildcard means IPv4 and IPv6 alike.
// CivetWeb spells that +PORT, and fails at it on a host without IPv6.
std::vector<std::string> ListeningPorts(const ListenAddress& address) {
  const std::string& text = address.text();
  if (!text.starts_with("0.0.0.0:") && !text.starts_with("[::]:")) return {text};
  return {"+" + text.substr(text.rfind(':') + 1), text};
}

}  // namespace

// The metrics that each call adds to.
class Metrics::Calls final : public prometheus::Registry {
 public:
  void Record(const CallRecord& call, absl::StatusCode code, std::optional<double> seconds) {
    const Series& series = SeriesOf(call, code);
    series.calls.Increment();
    series.received.Increment(static_cast<double>(call.received_bytes));
    series.sent.Increment(static_cast<double>(call.sent_bytes));
    if (seconds) series.seconds.Observe(*seconds);
    if (call.queue_seconds) queue_.Observe(*call.queue_seconds);
    if (call.transfer_seconds) transfer_.Observe(*call.transfer_seconds);
    if (call.compute_seconds) compute_.Observe(*call.compute_seconds);
  }

 private:
  struct Series {
    Counter& calls;
    Counter& received;
    Counter& sent;
    Histogram& seconds;
  };
  using Key = std::tuple<std::string_view, bool, std::string_view, absl::StatusCode>;

  // Finding a series by its labels allocates and takes microseconds, so each is found once.
  const Series& SeriesOf(const CallRecord& call, absl::StatusCode code) {
    const Key key(call.method, call.streamed, call.op, code);
    const absl::MutexLock lock(mutex_);
    if (const auto known = series_.find(key); known != series_.end()) return known->second;
    const prometheus::Labels method = {{"method", std::string(call.method)},
                                       {"streamed", call.streamed ? "true" : "false"}};
    prometheus::Labels all = method;
    all.insert({{"op", std::string(call.op)}, {"code", absl::StatusCodeToString(code)}});
    const Series series{calls_.Add(all), received_.Add(method), sent_.Add(method),
                        seconds_.Add(method, SecondsBuckets())};
    return series_.emplace(key, series).first->second;
  }

  Family<Counter>& Counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*this);
  }
  Family<Histogram>& Histograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*this);
  }
  Histogram& Stage(const char* name, const char* help) {
    return Histograms(name, help).Add({}, SecondsBuckets());
  }

  Family<Counter>& calls_ = Counters("tensorreduce_calls_total", "Calls that have ended.");
  Family<Counter>& received_ =
      Counters("tensorreduce_received_bytes_total", "Bytes of their requests.");
  Family<Counter>& sent_ = Counters("tensorreduce_sent_bytes_total", "Bytes of their replies.");
  Family<Histogram>& seconds_ =
      Histograms("tensorreduce_call_seconds", "From a call's arrival to its status.");
  Histogram& queue_ =
      Stage("tensorreduce_queue_seconds", "A call's wait for a thread, memory and the backend.");
  Histogram& transfer_ =
      Stage("tensorreduce_transfer_seconds", "A call's copies to and from the backend.");
  Histogram& compute_ = Stage("tensorreduce_compute_seconds", "A call's work on the backend.");

  absl::Mutex mutex_;
  absl::node_hash_map<Key, Series> series_ ABSL_GUARDED_BY(mutex_);
};

Metrics::Metrics() : calls_(std::make_shared<Calls>()) {}

absl::StatusOr<std::unique_ptr<Metrics::Port>> Metrics::Serve(const ListenAddress& address,
                                                              std::function<Readings()> read) {
  TR_RETURN_IF_ERROR(address.CheckFree());
  const auto sampled = std::make_shared<Sampled>(std::move(read));
  std::string failure;
  for (const std::string& ports : ListeningPorts(address)) {
    try {
      auto port = std::make_unique<HttpPort>(address, ports, sampled);
      port->exposer.RegisterCollectable(calls_);
      return port;
    } catch (const std::exception& error) {
      failure = error.what();
    }
  }
  return absl::UnavailableError(
      absl::StrCat("can't serve metrics at ", address.text(), ": ", failure));
}

std::unique_ptr<Backend> Metrics::Metered(std::unique_ptr<Backend> backend) {
  return std::make_unique<MeteredBackend>(std::move(backend), *calls_);
}

void Metrics::Record(const CallRecord& call, absl::StatusCode code, std::optional<double> seconds) {
  calls_->Record(call, code, seconds);
}

}  // namespace tensorreduce
