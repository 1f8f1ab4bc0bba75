#include "server/engine/accumulators/kept.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "kernels/running/stack.h"
#include "kernels/running/total.h"
#include "server/engine/accumulators/disk.h"
#include "server/engine/accumulators/generation.h"
#include "server/engine/digest.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kBlockBytes = running::kSlabAlignment;

// The blocks' checksums add up in any order, so threads can read slabs as they please.
uint64_t ChecksumOf(int64_t at, std::string_view bytes) {
  uint64_t sum = 0;
  for (size_t i = 0; i < bytes.size(); i += kBlockBytes)
    sum += SeededChecksum(bytes.substr(i, kBlockBytes), at + i);
  return sum;
}

}  // namespace

void Scale(DType dtype, absl::Span<std::byte> elements, double scale) {
  if (scale == 1) return;
  VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
    if constexpr (kIsFloat<T>) {
      for (size_t at = 0; at < elements.size(); at += sizeof(T))
        StoreAs(&elements[at], RoundTo<T>(ValueOf(LoadAs<T>(&elements[at])) * scale));
    }
  });
}

absl::StatusOr<std::shared_ptr<Kept>> Kept::Create(const fs::path& folder, int64_t bytes,
                                                   Quota& quota, bool syncs) {
  const fs::path path = folder.empty() ? folder : folder / absl::StrCat(NewToken(), kSuffix);
  std::shared_ptr<Kept> kept(new Kept(path, bytes, quota));
  TR_RETURN_IF_ERROR(kept->share_.Resize(Charge(bytes)));
  if (path.empty()) {
    TR_ASSIGN_OR_RETURN(kept->memory_, running::AllocateLarge(bytes));
    return kept;
  }
  kept->syncs_ = syncs;
  kept->file_ = OpenFile(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (kept->file_.get() < 0) return Failed("make", path);
  return kept;
}

absl::StatusOr<std::shared_ptr<Kept>> Kept::Open(const fs::path& path, int64_t bytes,
                                                 Quota& quota) {
  std::shared_ptr<Kept> kept(new Kept(path, bytes, quota));
  kept->listed = true;
  if (std::error_code error; !std::cmp_equal(fs::file_size(path, error), bytes))
    return kept->Damaged();
  kept->share_.Force(Charge(bytes));
  return kept;
}

Kept::~Kept() {
  if (!listed && !path_.empty()) unlink(path_.c_str());
}

int64_t Kept::Charge(int64_t bytes) { return MemoryNeed::Add(bytes, kBlockBytes); }

absl::Status Kept::Write(int64_t at, std::string_view bytes) {
  checksum += ChecksumOf(at, bytes);
  if (path_.empty()) {
    std::memcpy(memory_.data() + at, bytes.data(), bytes.size());
    return absl::OkStatus();
  }
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t written = pwrite(file_.get(), &bytes[done], bytes.size() - done, at + done);
    if (written < 0 && errno != EINTR) return Failed("write", path_);
    done += std::max<ssize_t>(written, 0);
  }
  // The disk then works while the rest arrives. Finish reports any failure.
  constexpr int64_t kFlushBytes = 8 << 20;
  if (syncs_ && at / kFlushBytes != (at + std::ssize(bytes)) / kFlushBytes)
    sync_file_range(file_.get(), at / kFlushBytes * kFlushBytes, kFlushBytes,
                    SYNC_FILE_RANGE_WRITE);
  return absl::OkStatus();
}

absl::Status Kept::Finish() {
  const OpenFile file = std::move(file_);
  if (!syncs_) return absl::OkStatus();
  return fdatasync(file.get()) == 0 ? SyncFolder(path_.parent_path()) : Failed("sync", path_);
}

absl::Status Kept::Read(int64_t at, DType dtype, absl::Span<std::byte> to,
                        std::atomic<uint64_t>& seen) const {
  if (path_.empty()) {
    std::memcpy(to.data(), memory_.data() + at, to.size());
  } else {
    // A generation may have more files than a process may hold open.
    const OpenFile file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.get() < 0) return errno == ENOENT ? Damaged() : Failed("read", path_);
    for (int64_t done = 0; done < std::ssize(to);) {
      const ssize_t got = pread(file.get(), &to[done], to.size() - done, at + done);
      if (got == 0) return Damaged();
      if (got < 0 && errno != EINTR) return Failed("read", path_);
      done += std::max<ssize_t>(got, 0);
    }
  }
  seen += ChecksumOf(at, {reinterpret_cast<const char*>(to.data()), to.size()});
  Scale(dtype, to, scale);
  return absl::OkStatus();
}

absl::Status Kept::Verify(uint64_t seen) const {
  return seen == checksum ? absl::OkStatus() : Damaged();
}

absl::Status Kept::Damaged() const {
  return absl::DataLossError(absl::StrCat("the file ", Quoted(path_.filename().string()),
                                          " of a contribution is missing or damaged"));
}

}  // namespace tensorreduce::accumulators
