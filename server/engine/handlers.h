// The calls that leave nothing behind. Each validates its request, checks the limits, reserves
// memory, runs and builds the response. They block, and are thread-safe.

#ifndef TENSORREDUCE_SERVER_ENGINE_HANDLERS_H_
#define TENSORREDUCE_SERVER_ENGINE_HANDLERS_H_

#include "absl/status/statusor.h"
#include "kernels/cpu/thread_pool.h"
#include "server/engine/call.h"
#include "server/engine/data/input.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

// States lie in host memory, so they join on the threads of `pool`, if there is one.
absl::StatusOr<v1::ReduceResponse> HandleReduce(const Inputs& inputs, cpu::ThreadPool* pool,
                                                const v1::ReduceRequest& request, Call& call);
absl::StatusOr<v1::BatchReduceResponse> HandleBatchReduce(const Inputs& inputs,
                                                          cpu::ThreadPool* pool,
                                                          const v1::BatchReduceRequest& request,
                                                          Call& call);
absl::StatusOr<v1::ScanResponse> HandleScan(const Inputs& inputs, const v1::ScanRequest& request,
                                            Call& call);
absl::StatusOr<v1::MergeResponse> HandleMerge(const Inputs& inputs, cpu::ThreadPool* pool,
                                              const v1::MergeRequest& request, Call& call);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_HANDLERS_H_
