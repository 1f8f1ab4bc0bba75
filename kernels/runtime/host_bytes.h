// Uninitialized host memory that can become a Cord without a copy.

#ifndef TENSORREDUCE_KERNELS_RUNTIME_HOST_BYTES_H_
#define TENSORREDUCE_KERNELS_RUNTIME_HOST_BYTES_H_

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/types/span.h"

namespace tensorreduce {

class HostBytes {
 public:
  HostBytes() = default;
  explicit HostBytes(int64_t size)
      : data_(std::make_unique_for_overwrite<std::byte[]>(size)), size_(size) {
    // A large result takes longer to fault in by small pages than to send.
    constexpr size_t kHugePage = 2 << 20;
    void* start = data();
    size_t rest = size;
    if (std::align(kHugePage, kHugePage, start, rest) != nullptr)
      madvise(start, rest / kHugePage * kHugePage, MADV_HUGEPAGE);
  }

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  absl::Span<std::byte> span() const { return {data(), static_cast<size_t>(size_)}; }
  // Forgets the rest, without freeing it.
  void Truncate(int64_t size) { size_ = size; }

  absl::Cord ToCord() && {
    const absl::string_view bytes(reinterpret_cast<const char*>(data()), std::exchange(size_, 0));
    return absl::MakeCordFromExternal(bytes, [owner = std::move(data_)] {});
  }

 private:
  std::unique_ptr<std::byte[]> data_;
  int64_t size_ = 0;
};

// Gathers a cord into `destination`.
inline void CopyCord(const absl::Cord& cord, std::byte* destination) {
  for (const absl::string_view chunk : cord.Chunks()) {
    std::memcpy(destination, chunk.data(), chunk.size());
    destination += chunk.size();
  }
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_HOST_BYTES_H_
