// The calls that the service benchmark times. They use a plain generated stub, and go unchanged to
// `reduced` and to the idle server.

#ifndef TENSORREDUCE_BENCH_SERVICE_CALLS_H_
#define TENSORREDUCE_BENCH_SERVICE_CALLS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce::bench {

using Stub = v1::ReduceService::Stub;

// Each has a connection of its own.
std::unique_ptr<Stub> Connect(const std::string& address);

// So many bytes of float32 ones.
absl::Cord Ones(int64_t bytes);
// The sum of a vector of so many bytes of float32, with no storage yet.
v1::ReduceRequest SumRequest(int64_t bytes);
// An error unless `output` is that sum, of ones.
absl::Status CheckSum(const absl::Cord& output, int64_t bytes);

// Sends the header and `bytes` of ones in chunks of 1 MiB, and returns the bytes that come back.
absl::StatusOr<absl::Cord> StreamOnes(Stub& stub, const v1::StreamHeader& header, int64_t bytes);
// Returns the output's bytes.
absl::StatusOr<absl::Cord> Reduce(Stub& stub, const v1::ReduceRequest& request);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_SERVICE_CALLS_H_
