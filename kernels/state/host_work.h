// What the host lends to a call for joining and finishing its states.

#ifndef TENSORREDUCE_KERNELS_STATE_HOST_WORK_H_
#define TENSORREDUCE_KERNELS_STATE_HOST_WORK_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/cpu/thread_pool.h"

namespace tensorreduce {

// A call's share of the memory for spills, which can't be reserved as they aren't known beforehand.
// Thread-safe.
class SpillRoom {
 public:
  // `free` is what all calls have left. It must outlive this, which gives its share back.
  explicit SpillRoom(std::atomic<int64_t>& free) : free_(free) {}
  SpillRoom(const SpillRoom&) = delete;
  SpillRoom& operator=(const SpillRoom&) = delete;
  ~SpillRoom() { free_ += taken_; }

  // False once too much has been taken.
  bool Take(int64_t bytes) {
    if (bytes <= 0) return true;
    taken_ += bytes;
    return (free_ -= bytes) >= 0;
  }

 private:
  std::atomic<int64_t>& free_;
  std::atomic<int64_t> taken_ = 0;
};

struct HostWork {
  // For spills that have grown by `bytes`.
  absl::Status Charge(int64_t bytes) const {
    return room == nullptr || room->Take(bytes) ? absl::OkStatus() : Full();
  }
  static absl::Status Full() {
    return absl::ResourceExhaustedError(
        "the values span so many orders of magnitude that their exact sums need more memory than "
        "is left for them; reduce fewer outputs at a time, or raise --max-memory-bytes");
  }

  // With none, the caller's thread does the work.
  cpu::ThreadPool* pool = nullptr;
  // With none, there is no limit.
  SpillRoom* room = nullptr;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_HOST_WORK_H_
