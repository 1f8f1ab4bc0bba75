// Runs plans on a stream that the caller owns, with memory from the caller's allocator. It keeps
// nothing between calls, so the work can be captured in a CUDA graph.
//
//   TR_ASSIGN_OR_RETURN(const auto lease, BorrowCudaStream(device, stream, allocate));
//   TR_RETURN_IF_ERROR(job.RunInto(*lease, job.MakePlan(lease->machine()), input,
//   results).status());

#ifndef TENSORREDUCE_KERNELS_CUDA_BORROWED_STREAM_H_
#define TENSORREDUCE_KERNELS_CUDA_BORROWED_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce {

// Gives device memory that is not reused until the stream has done the lease's work.
using StreamAllocator = absl::FunctionRef<absl::StatusOr<std::byte*>(int64_t bytes)>;

class BorrowedLease : public Lease, public Allocator {};

// Unlike a backend's, this lease doesn't wait for its work when it is destroyed. It makes `device`
// current for as long as it lives, and must not outlive `allocate`. During a capture, whatever
// involves the host is FAILED_PRECONDITION.
absl::StatusOr<std::unique_ptr<BorrowedLease>> BorrowCudaStream(int device, void* stream,
                                                                StreamAllocator allocate);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_CUDA_BORROWED_STREAM_H_
