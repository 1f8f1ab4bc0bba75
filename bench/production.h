// Our own kernels as a contender: the job, plan and backend that serve requests.

#ifndef TENSORREDUCE_BENCH_PRODUCTION_H_
#define TENSORREDUCE_BENCH_PRODUCTION_H_

#include "absl/status/statusor.h"
#include "bench/cases.h"
#include "bench/suite.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce::bench {

// The call runs on `lease`, and must not outlive it.
absl::StatusOr<Call> ProductionCall(const Case& spec, Backend& backend, Lease& lease);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_PRODUCTION_H_
