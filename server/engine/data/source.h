// Where the buffer of a request's tensor is, and how to read it.

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_SOURCE_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/memory_need.h"

namespace tensorreduce {

class Call;
struct Loans;
struct StoredTensor;

struct ByteRange {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// A range may start this much before its piece, so that elements keep their alignment.
inline constexpr int64_t kRangeAlignment = 16;

// One thread reads a source: once, unless it seeks.
class Source {
 public:
  struct Traits {
    // The longest range to ask for, but for kRangeAlignment.
    int64_t piece_bytes;
    // Ranges may come in any order. Otherwise each starts no earlier than the one before.
    bool seeks = true;
    // Each range arrives flat, in a buffer of Backend::AllocateHost that is then used again.
    bool pinned = false;
    // The buffer, if it lies in the backend's memory.
    const std::byte* resident = nullptr;
  };
  using RangeOf = absl::FunctionRef<ByteRange(int64_t i)>;
  using Use = absl::FunctionRef<absl::Status(int64_t i, const absl::Cord& bytes)>;

  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  virtual Traits traits() const = 0;
  // What reading `ranges` ranges holds, beyond what the call holds anyway.
  virtual MemoryNeed NeedFor(int64_t /*ranges*/) const { return {}; }

  // Gives `use` the ranges 0 to count - 1 in turn. None is empty. Stops at the first error.
  virtual absl::Status Read(int64_t count, RangeOf range_of, Use use) = 0;

  // For a source that is read more than once: before the first read, and after the last. The second
  // fails if the bytes changed at any time between.
  virtual void StartReads() {}
  virtual absl::Status FinishReads() { return absl::OkStatus(); }

  // Call StartDigest before reading, and FinishDigest before reading a later source. The digest is
  // of the whole buffer; of a file, only of the ranges that were read.
  virtual void StartDigest() {}
  virtual absl::StatusOr<absl::uint128> FinishDigest() = 0;
};

std::unique_ptr<Source> HostSource(absl::Cord bytes);
// `loans` must outlive it.
std::unique_ptr<Source> LentSource(const Loans& loans, std::string name, int64_t bytes);
// `position` comes from call.Expect(bytes).
std::unique_ptr<Source> StreamedSource(Call& call, int64_t position, int64_t bytes);
std::unique_ptr<Source> StoredSource(std::shared_ptr<const StoredTensor> tensor, Backend& backend);

// How many ranges ReadInOrder asks for.
int64_t RangesIn(const Source& source, ByteRange range);
// Gives `use` the bytes of `range` in consecutive parts, each with its position in the buffer. The
// bytes are valid during that call alone.
absl::Status ReadInOrder(Source& source, ByteRange range, const Call& call, Source::Use use);
// The bytes of `range`, to keep.
absl::StatusOr<absl::Cord> Load(Source& source, ByteRange range, const Call& call);
// Copies `range` to the backend's memory.
absl::Status Upload(Source& source, ByteRange range, const Call& call, Backend& backend,
                    std::byte* destination);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_SOURCE_H_
