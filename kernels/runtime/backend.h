// Where plans run. A backend is shared by all threads; a lease belongs to one at a time.
//
//   std::unique_ptr<Lease> lease = backend.Acquire();
//   TR_ASSIGN_OR_RETURN(const std::byte* input, lease->Stage(tensor.data));
//   TR_ASSIGN_OR_RETURN(Outcome outcome, job.Run(*lease, input));

#ifndef TENSORREDUCE_KERNELS_RUNTIME_BACKEND_H_
#define TENSORREDUCE_KERNELS_RUNTIME_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "kernels/plan/machine.h"

namespace tensorreduce {

struct Joining;
struct OperandPlan;
struct OrderOutput;
struct OrderTask;
struct Plan;
struct ScanCarry;
struct ScanPlan;

// Memory of a backend, aligned to kBufferAlignment. It must not outlive the backend.
using Buffer = std::shared_ptr<std::byte>;

// Work on a lease runs in order, and may still be running when a call returns. Every pointer is to
// the backend's memory unless it is called `host`. Destroying a lease waits for its work.
class Lease {
 public:
  virtual ~Lease() = default;

  virtual const Machine& machine() const = 0;

  // Copies host bytes to `destination`. The bytes are not needed after the call.
  virtual absl::Status Upload(const absl::Cord& host, std::byte* destination) = 0;
  // Uploads to memory of the lease, which holds the bytes until the next Stage.
  virtual absl::StatusOr<const std::byte*> Stage(const absl::Cord& host) = 0;
  // The same from a buffer of Backend::AllocateHost, which must not change until Wait returns.
  virtual absl::StatusOr<const std::byte*> StageInPlace(absl::Span<const std::byte> host) = 0;
  // As Stage, into other memory, for the prior that the input's result will join.
  virtual absl::StatusOr<const std::byte*> StagePrior(const absl::Cord& host) = 0;
  // That other memory, for results that are still to be converted, or for doubts.
  virtual absl::StatusOr<std::byte*> Reserve(int64_t bytes) = 0;
  // Yet other memory, for partials that several jobs share.
  virtual absl::StatusOr<std::byte*> ReserveShared(int64_t bytes) = 0;
  // Where to write output that Download will bring to `host`: on the CPU, `host` itself.
  virtual absl::StatusOr<std::byte*> OutputFor(absl::Span<std::byte> host) = 0;
  // Waits for earlier work, then copies host.size() bytes from `source`.
  virtual absl::Status Download(const std::byte* source, absl::Span<std::byte> host) = 0;

  // Every pass of a plan. `input` is the start of the buffer that the plan's view lies in. No
  // byte before the view's first element in memory, or after its last, is read.
  virtual absl::Status Reduce(const Plan& plan, const std::byte* input, std::byte* output) = 0;
  // The same into the joining's results or cells. It first clears the misfit and the doubts.
  virtual absl::Status Join(const Plan& plan, const std::byte* input, const Joining& joining) = 0;
  // Writes the Recount::Record of each output that a Join into cells left in doubt.
  virtual absl::Status Recount(const Plan& plan, const std::byte* input,
                               absl::Span<const int64_t> positions, int64_t* records) = 0;
  virtual absl::Status Scan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                            const ScanCarry& carry) = 0;
  // Carries out a task of kernels/order/task.h. It reads as little as Reduce does.
  virtual absl::Status Order(const OrderTask& task, const std::byte* input,
                             const OrderOutput& output) = 0;
  // Writes what operands make of a box of the input (kernels/operands/forming.h) to the joining's
  // results. It first clears the misfit.
  virtual absl::Status Form(const OperandPlan& plan, const std::byte* input,
                            const Joining& joining) = 0;

  virtual absl::Status Wait() = 0;
};

// Gives memory that outlasts a lease.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // The size of the memory that Allocate draws on, or 0 if that is the host's.
  virtual int64_t device_bytes() const { return 0; }
  // RESOURCE_EXHAUSTED when there is no room.
  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;
};

class Backend : public Allocator {
 public:
  // "cuda" or "cpu".
  virtual std::string_view name() const = 0;
  // The hardware, for logs.
  virtual std::string description() const = 0;
  // How many leases can be held at once.
  virtual int capacity() const = 0;

  // Blocks until a lease is free. A lease must not outlive the backend.
  virtual std::unique_ptr<Lease> Acquire() = 0;
  // Host memory that the backend reads at full speed: on a GPU, pinned.
  virtual absl::StatusOr<Buffer> AllocateHost(int64_t bytes) { return Allocate(bytes); }

  // UNAVAILABLE once the device has failed for good.
  virtual absl::Status Check() { return absl::OkStatus(); }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_BACKEND_H_
