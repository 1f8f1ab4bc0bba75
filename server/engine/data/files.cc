#include "server/engine/data/files.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/cpu/allowance.h"
#include "proto/error_reason.h"
#include "server/engine/digest.h"
#include "tensor/io/bytes/file_stamp.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

constexpr int64_t kBufferBytes = int64_t{8} << 20;
// Enough to fill a PCIe 5 link from the page cache.
constexpr int64_t kMaxThreads = 12;
// Each reads into a buffer that counts against the memory of calls.
constexpr int64_t kHostBytesPerThread = int64_t{256} << 20;

int DefaultThreads() {
  const auto [memory_bytes, cores] = cpu::ProcessAllowance();
  const int64_t most = std::min<int64_t>(cores, memory_bytes / kHostBytesPerThread);
  return static_cast<int>(std::clamp<int64_t>(most, 2, kMaxThreads));
}

absl::Status About(std::string_view field, std::string_view path, const absl::Status& status) {
  if (status.ok()) return status;
  const absl::Status named =
      Reworded(status, absl::StrCat(field, " is ", Quoted(path), ", which ", status.message()));
  return absl::IsAborted(status) ? WithReason(named, v1::ERROR_REASON_FILE_CHANGED) : named;
}

std::future<absl::Status> RunOn(WorkerPool& pool, std::function<absl::Status()> work) {
  std::packaged_task<absl::Status()> task(std::move(work));
  std::future<absl::Status> done = task.get_future();
  pool.Submit(std::move(task));
  return done;
}

}  // namespace

std::string VersionOf(const FileStamp& stamp) {
  return absl::StrFormat("%x-%x-%x", stamp.size, absl::ToUnixNanos(stamp.modified),
                         absl::ToUnixNanos(stamp.born));
}

// A file as a request found it.
struct Files::Reading {
  std::string path;
  std::string field;
  FileStamp stamp;
  // Of what was read, if the stamp might miss a write.
  std::vector<Fingerprint> prints = {};

  absl::Status Named(const absl::Status& status) const { return About(field, path, status); }
};

// The ranges of one call whose stamps might miss a write. Each is confirmed when it has been read,
// and the last confirms the others again, since a write may have come between two of them.
struct Files::Doubts {
  int unread = 0;
  std::vector<Reading> read;
};

// It holds the file open only while it reads, since a batch may name thousands.
class Files::Range final : public Source {
 public:
  // `doubts` is null if the stamp shows every write.
  Range(Files& files, Reading reading, ByteRange range, std::shared_ptr<Doubts> doubts)
      : files_(files), reading_(std::move(reading)), range_(range), doubts_(std::move(doubts)) {
    if (doubts_) ++doubts_->unread;
  }

  int64_t size() const override { return range_.size(); }
  Traits traits() const override {
    // The buffer, with room for a range's alignment, fills whole pages.
    return {.piece_bytes = kBufferBytes - 4096, .pinned = true};
  }
  MemoryNeed NeedFor(int64_t ranges) const override {
    return {.host = std::min(ranges, files_.depth_) * kBufferBytes};
  }

  absl::Status Read(int64_t count, RangeOf range_of, Use use) override {
    TR_ASSIGN_OR_RETURN(const OpenFile file, files_.Reopen(reading_));
    std::vector<Slot> slots(std::min(count, files_.depth_));
    const absl::Cleanup put_back = [&] {
      for (Slot& slot : slots) {
        if (slot.filled.valid()) slot.filled.wait();
        if (slot.buffer) files_.KeepBuffer(std::move(slot.buffer));
      }
    };
    const int64_t depth = std::ssize(slots);
    for (int64_t i = 0; i < depth; ++i) {
      TR_ASSIGN_OR_RETURN(slots[i].buffer, files_.TakeBuffer());
      Start(file, range_of(i), slots[i]);
    }
    for (int64_t i = 0; i < count; ++i) {
      Slot& slot = slots[i % depth];
      TR_RETURN_IF_ERROR(slot.filled.get());
      reading_.prints.insert(reading_.prints.end(), slot.prints.begin(), slot.prints.end());
      const std::string_view bytes(reinterpret_cast<const char*>(slot.buffer.get()), slot.size);
      if (digest_) digest_->Add(bytes);
      TR_RETURN_IF_ERROR(use(i, absl::MakeCordFromExternal(bytes, [] {})));
      if (i + depth < count) Start(file, range_of(i + depth), slot);
    }
    return rereads_ ? reading_.Named(CheckStamp(file.get(), reading_.stamp)) : Finish(file);
  }

  void StartReads() override { rereads_ = true; }
  absl::Status FinishReads() override {
    TR_ASSIGN_OR_RETURN(const OpenFile file, files_.Reopen(reading_));
    return Finish(file);
  }

  void StartDigest() override { digest_.emplace(); }
  absl::StatusOr<absl::uint128> FinishDigest() override { return digest_.value().value(); }

 private:
  struct Slot {
    Buffer buffer;
    int64_t size = 0;
    std::vector<Fingerprint> prints;
    std::future<absl::Status> filled;
  };

  void Start(const OpenFile& file, ByteRange range, Slot& slot) const {
    slot.size = range.size();
    slot.filled = RunOn(files_.readers_, [this, &file, offset = range_.begin + range.begin, &slot] {
      const absl::Span<char> to(reinterpret_cast<char*>(slot.buffer.get()), slot.size);
      TR_RETURN_IF_ERROR(reading_.Named(ReadAt(file.get(), offset, to)));
      if (doubts_) slot.prints = Fingerprints(offset, {to.data(), to.size()});
      return absl::OkStatus();
    });
  }

  absl::Status Finish(const OpenFile& file) {
    TR_RETURN_IF_ERROR(files_.Confirm(file, reading_));
    if (!doubts_) return absl::OkStatus();
    if (--doubts_->unread > 0) {
      doubts_->read.push_back(reading_);
      return absl::OkStatus();
    }
    for (const Reading& earlier : doubts_->read) {
      TR_ASSIGN_OR_RETURN(const OpenFile other, files_.Reopen(earlier));
      TR_RETURN_IF_ERROR(files_.Confirm(other, earlier));
    }
    return absl::OkStatus();
  }

  Files& files_;
  Reading reading_;
  ByteRange range_;
  std::shared_ptr<Doubts> doubts_;
  std::optional<Digest> digest_;
  bool rereads_ = false;
};

Files::Files(DataRoot root, Backend& backend, int threads)
    : root_(std::move(root)),
      backend_(backend),
      depth_((threads > 0 ? threads : DefaultThreads()) + 2),
      readers_(static_cast<int>(depth_ - 2)) {}

absl::StatusOr<std::unique_ptr<Source>> Files::Open(const Wanted& wanted, std::string_view field,
                                                    const Call& call) {
  const auto& [path, offset, size, version] = wanted;
  std::string path_field = absl::StrCat(field, ".path");
  TR_ASSIGN_OR_RETURN(const OpenFile file, root_.OpenForReading(path, path_field));
  const absl::StatusOr<FileStamp> stamp = StampOf(file.get());
  if (!stamp.ok()) return About(path_field, path, stamp.status());
  if (!version.empty() && version != VersionOf(*stamp)) {
    return About(path_field, path,
                 absl::AbortedError("has changed since its `version` was looked up; try again "
                                    "once its writer is done"));
  }
  if (offset < 0 || offset > stamp->size || size.value_or(0) < 0 ||
      size.value_or(0) > stamp->size - offset) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has offset_bytes %d%s, but %s has %d bytes; the range must lie within them", field,
        offset, size ? absl::StrCat(" and size_bytes ", *size) : "", Quoted(path), stamp->size));
  }
  const ByteRange range{offset, size ? offset + *size : stamp->size};
  const bool trusted = range.size() == 0 || StampShowsWrites(file.get(), *stamp);
  return std::make_unique<Range>(*this, Reading{path, std::move(path_field), *stamp}, range,
                                 trusted ? nullptr : DoubtsOf(call));
}

std::shared_ptr<Files::Doubts> Files::DoubtsOf(const Call& call) {
  const absl::MutexLock lock(mutex_);
  absl::erase_if(doubts_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Doubts> doubts = doubts_[&call].lock();
  if (!doubts) doubts_[&call] = doubts = std::make_shared<Doubts>();
  return doubts;
}

absl::StatusOr<OpenFile> Files::Reopen(const Reading& reading) const {
  TR_ASSIGN_OR_RETURN(OpenFile file, root_.OpenForReading(reading.path, reading.field));
  const absl::StatusOr<FileStamp> stamp = StampOf(file.get());
  if (!stamp.ok()) return reading.Named(stamp.status());
  if (!stamp->IsOfSameFile(reading.stamp))
    return reading.Named(absl::AbortedError("was replaced during the call"));
  return file;
}

absl::Status Files::Confirm(const OpenFile& file, const Reading& reading) {
  // In turns, so that other calls' reads don't wait for the whole file.
  constexpr size_t kPrintsPerTask = kBufferBytes / Fingerprint::kMaxBytes;
  absl::Status status;
  std::deque<std::future<absl::Status>> running;
  const absl::Cleanup wait = [&] {
    for (const std::future<absl::Status>& task : running) task.wait();
  };
  absl::Span<const Fingerprint> left = reading.prints;
  while (status.ok() && !(left.empty() && running.empty())) {
    if (left.empty() || std::ssize(running) == depth_) {
      std::future<absl::Status> oldest = std::move(running.front());
      running.pop_front();
      status = oldest.get();
      continue;
    }
    const absl::Span<const Fingerprint> some = left.subspan(0, kPrintsPerTask);
    left.remove_prefix(some.size());
    running.push_back(RunOn(readers_, [&file, some] {
      for (const Fingerprint& print : some) TR_RETURN_IF_ERROR(CheckFingerprint(file.get(), print));
      return absl::OkStatus();
    }));
  }
  return reading.Named(status.ok() ? CheckStamp(file.get(), reading.stamp) : status);
}

absl::StatusOr<Buffer> Files::TakeBuffer() {
  {
    const absl::MutexLock lock(mutex_);
    if (!idle_.empty()) {
      Buffer buffer = std::move(idle_.back());
      idle_.pop_back();
      return buffer;
    }
  }
  return backend_.AllocateHost(kBufferBytes);
}

void Files::KeepBuffer(Buffer buffer) {
  const absl::MutexLock lock(mutex_);
  if (std::ssize(idle_) < 2 * depth_) idle_.push_back(std::move(buffer));
}

}  // namespace tensorreduce
