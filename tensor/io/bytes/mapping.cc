#include "tensor/io/bytes/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

namespace tensorreduce {
namespace {

struct Mapping {
  std::string_view bytes;
  std::shared_ptr<WatchedFile> file;
};

// The live mappings. Dropping any other pages would zero them.
class Mappings {
 public:
  static Mappings& Get() {
    static auto* const mappings = new Mappings;
    return *mappings;
  }

  void Add(const Mapping& mapping) {
    const std::lock_guard lock(mutex_);
    by_start_[mapping.bytes.data()] = mapping;
  }

  void Remove(std::string_view mapping) {
    const std::lock_guard lock(mutex_);
    by_start_.erase(mapping.data());
  }

  // The mapping that `bytes` lie in, which the caller's reference to them keeps alive.
  std::optional<Mapping> Around(std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    const auto after = by_start_.upper_bound(bytes.data());
    if (after == by_start_.begin()) return std::nullopt;
    const Mapping& mapping = std::prev(after)->second;
    return std::less()(bytes.data(), mapping.bytes.end()) ? std::optional(mapping) : std::nullopt;
  }

  std::vector<std::shared_ptr<WatchedFile>> Files() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<WatchedFile>> files;
    for (const auto& [start, mapping] : by_start_) {
      if (mapping.file != nullptr) files.push_back(mapping.file);
    }
    return files;
  }

 private:
  std::mutex mutex_;
  std::map<const char*, Mapping> by_start_;
};

// A fault also maps the cached pages around it, up to the span of one page table. Releasing as far
// back keeps a reader that moves forward from leaving them behind.
constexpr size_t kFaultAround = size_t{2} << 20;

}  // namespace

std::optional<absl::Cord> MapFile(int descriptor, size_t size, std::shared_ptr<WatchedFile> file) {
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return std::nullopt;
  const std::string_view bytes(static_cast<const char*>(start), size);
  Mappings::Get().Add({bytes, std::move(file)});
  return absl::MakeCordFromExternal(bytes, [start](std::string_view mapping) {
    Mappings::Get().Remove(mapping);
    munmap(start, mapping.size());
  });
}

Origin OriginOf(std::string_view bytes) {
  const std::optional<Mapping> mapping = Mappings::Get().Around(bytes);
  return mapping ? Origin{mapping->file, bytes.data() - mapping->bytes.data()} : Origin{};
}

std::vector<std::shared_ptr<WatchedFile>> MappedFiles() { return Mappings::Get().Files(); }

void ReleasePages(const absl::Cord& bytes) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (const std::string_view chunk : bytes.Chunks()) {
    const std::optional<Mapping> mapping = Mappings::Get().Around(chunk);
    if (!mapping) continue;
    const size_t offset = chunk.data() - mapping->bytes.data();
    const size_t begin = (offset - std::min(offset, kFaultAround)) / page * page;
    madvise(const_cast<char*>(mapping->bytes.data()) + begin, offset + chunk.size() - begin,
            MADV_DONTNEED);
  }
}

absl::Cord Transient(absl::Cord bytes) {
  const auto mapped = [](std::string_view chunk) {
    return Mappings::Get().Around(chunk).has_value();
  };
  if (std::none_of(bytes.chunk_begin(), bytes.chunk_end(), mapped)) return bytes;
  const std::shared_ptr<const absl::Cord> owner(new absl::Cord(std::move(bytes)),
                                                [](const absl::Cord* cord) {
                                                  ReleasePages(*cord);
                                                  delete cord;
                                                });
  absl::Cord lent;
  for (const std::string_view chunk : owner->Chunks()) {
    lent.Append(absl::MakeCordFromExternal(chunk, [owner] {}));
  }
  return lent;
}

}  // namespace tensorreduce
