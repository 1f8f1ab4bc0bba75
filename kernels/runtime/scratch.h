// Memory that a lease keeps between requests, so that a steady load allocates nothing.

#ifndef TENSORREDUCE_KERNELS_RUNTIME_SCRATCH_H_
#define TENSORREDUCE_KERNELS_RUNTIME_SCRATCH_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/plan/layout.h"
#include "kernels/runtime/backend.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

class Scratch {
 public:
  explicit Scratch(Backend& backend) : backend_(backend) {}

  // The contents are lost when it grows.
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) {
    if (bytes > capacity_) {
      buffer_.reset();
      capacity_ = 0;
      // Some slack, so that slowly growing requests don't each allocate.
      const int64_t capacity = RoundUp(bytes + bytes / 8, 1 << 20);
      TR_ASSIGN_OR_RETURN(buffer_, backend_.Allocate(capacity));
      capacity_ = capacity;
    }
    return buffer_.get();
  }

  // Lets go of a buffer that an unusually large request needed.
  void Trim() {
    if (capacity_ <= kMaxKeptBytes) return;
    buffer_.reset();
    capacity_ = 0;
  }

 private:
  // Above the largest message that a server takes by default.
  static constexpr int64_t kMaxKeptBytes = int64_t{80} << 20;
  Backend& backend_;
  Buffer buffer_;
  int64_t capacity_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_SCRATCH_H_
