// A contribution's elements, kept whole in a file: those of each key in turn, in row-major order.
// A server with no state folder keeps them in memory.
//
//   TR_ASSIGN_OR_RETURN(const auto kept, Kept::Create(folder, bytes, quota, /*syncs=*/true));
//   TR_RETURN_IF_ERROR(kept->Write(0, elements));
//   TR_RETURN_IF_ERROR(kept->Finish());

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_KEPT_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_KEPT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/runtime/host_bytes.h"
#include "server/engine/accumulators/quota.h"
#include "server/engine/data/data_root.h"
#include "tensor/dtype.h"

namespace tensorreduce::accumulators {

// Multiplies floats by `scale`, and leaves other elements alone.
void Scale(DType dtype, absl::Span<std::byte> elements, double scale);

// A key's elements are written and read in stretches that start at multiples of
// running::kSlabAlignment within them. One thread writes, and after Finish many may read.
class Kept {
 public:
  static constexpr std::string_view kSuffix = ".kept";

  // In memory if `folder` is empty. RESOURCE_EXHAUSTED if the quota has no room.
  static absl::StatusOr<std::shared_ptr<Kept>> Create(const std::filesystem::path& folder,
                                                      int64_t bytes, Quota& quota, bool syncs);
  // A file that is there already. It counts against the quota, whether or not there is room.
  static absl::StatusOr<std::shared_ptr<Kept>> Open(const std::filesystem::path& path,
                                                    int64_t bytes, Quota& quota);
  // Removes the file, unless it is listed.
  ~Kept();

  absl::Status Write(int64_t at, std::string_view bytes);
  // The file then outlasts a power cut, if it syncs.
  absl::Status Finish();

  // Gives the elements times `scale`, and adds to `seen` their share of the checksum.
  absl::Status Read(int64_t at, DType dtype, absl::Span<std::byte> to,
                    std::atomic<uint64_t>& seen) const;
  // DATA_LOSS unless that is what reading all of it once should give.
  absl::Status Verify(uint64_t seen) const;

  const std::filesystem::path& path() const { return path_; }
  int64_t bytes() const { return bytes_; }
  // What one of so many bytes counts against the quota.
  static int64_t Charge(int64_t bytes);

  double weight = 1;
  // From clipping.
  double scale = 1;
  uint64_t checksum = 0;
  // A database names the file, or may do so after a restart.
  std::atomic<bool> listed = false;

 private:
  Kept(std::filesystem::path path, int64_t bytes, Quota& quota)
      : path_(std::move(path)), bytes_(bytes), share_(quota) {}

  absl::Status Damaged() const;

  const std::filesystem::path path_;
  const int64_t bytes_;
  Quota::Share share_;
  bool syncs_ = false;
  // While it is written.
  OpenFile file_{-1};
  HostBytes memory_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_KEPT_H_
