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
  // With `slack`, slowly growing requests don't each allocate.
  explicit Scratch(Allocator& allocator, bool slack = true)
      : allocator_(allocator), slack_(slack) {}

  // The contents are lost when it grows.
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) {
    if (bytes > capacity_) {
      buffer_.reset();
      capacity_ = 0;
      const int64_t capacity = slack_ ? RoundUp(bytes + bytes / 8, 1 << 20) : bytes;
      TR_ASSIGN_OR_RETURN(buffer_, allocator_.Allocate(capacity));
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
  Allocator& allocator_;
  bool slack_;
  Buffer buffer_;
  int64_t capacity_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_SCRATCH_H_
