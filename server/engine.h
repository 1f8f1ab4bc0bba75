// The service without its transport: validates a request, checks the limits, runs it on a backend
// and builds the reply. Thread-safe. Calls block until a lease is free and the work is done.
//
//   Engine engine(*backend, Limits{});
//   absl::StatusOr<v1::ReduceResponse> response = engine.Reduce(request);

#ifndef TENSORREDUCE_SERVER_ENGINE_H_
#define TENSORREDUCE_SERVER_ENGINE_H_

#include "absl/status/statusor.h"
#include "kernels/backend.h"
#include "server/limits.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

class Engine {
 public:
  // `backend` must outlive the engine.
  Engine(Backend& backend, const Limits& limits) : backend_(backend), limits_(limits) {}

  absl::StatusOr<v1::ReduceResponse> Reduce(const v1::ReduceRequest& request) const;
  absl::StatusOr<v1::ScanResponse> Scan(const v1::ScanRequest& request) const;
  absl::StatusOr<v1::MergeResponse> Merge(const v1::MergeRequest& request) const;

  const Limits& limits() const { return limits_; }

 private:
  Backend& backend_;
  Limits limits_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_H_
