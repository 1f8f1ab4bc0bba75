#include "server/engine/data/source.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "kernels/plan/layout.h"
#include "kernels/runtime/host_bytes.h"
#include "server/engine/call.h"
#include "server/engine/data/loans.h"
#include "server/engine/data/tensor_store.h"
#include "server/engine/digest.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

class Host final : public Source {
 public:
  explicit Host(absl::Cord bytes) : bytes_(std::move(bytes)) {}

  int64_t size() const override { return static_cast<int64_t>(bytes_.size()); }
  // A message within the default limit is one piece.
  Traits traits() const override { return {.piece_bytes = int64_t{64} << 20}; }

  absl::Status Read(int64_t count, RangeOf range_of, Use use) override {
    for (int64_t i = 0; i < count; ++i) {
      const ByteRange range = range_of(i);
      TR_RETURN_IF_ERROR(use(i, bytes_.Subcord(range.begin, range.size())));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::uint128> FinishDigest() override {
    Digest digest;
    digest.Add(bytes_);
    return digest.value();
  }

 private:
  absl::Cord bytes_;
};

class Lent final : public Source {
 public:
  Lent(const Loans& loans, std::string name, int64_t bytes)
      : loans_(loans), name_(std::move(name)), size_(bytes) {}

  int64_t size() const override { return size_; }
  Traits traits() const override { return {.piece_bytes = int64_t{16} << 20}; }

  absl::Status Read(int64_t count, RangeOf range_of, Use use) override {
    for (int64_t i = 0; i < count; ++i) {
      const ByteRange range = range_of(i);
      TR_ASSIGN_OR_RETURN(const absl::Cord bytes, loans_.read(name_, range.begin, range.size()));
      TR_RETURN_IF_ERROR(use(i, bytes));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::uint128> FinishDigest() override {
    return absl::InvalidArgumentError("a lent buffer can't be stored or contributed");
  }

 private:
  const Loans& loans_;
  std::string name_;
  int64_t size_;
};

class Streamed final : public Source {
 public:
  Streamed(Call& call, int64_t position, int64_t bytes)
      : call_(call), position_(position), size_(bytes) {}

  int64_t size() const override { return size_; }
  Traits traits() const override { return {.piece_bytes = kPieceBytes, .seeks = false}; }

  absl::Status Read(int64_t count, RangeOf range_of, Use use) override {
    absl::Cord window;
    for (int64_t i = 0; i < count; ++i) {
      const ByteRange range = range_of(i);
      TR_RETURN_IF_ERROR(SkipTo(range.begin));
      window.RemovePrefix(window.size() - (read_ - range.begin));
      TR_ASSIGN_OR_RETURN(absl::Cord more, Next(range.end - read_));
      window.Append(std::move(more));
      TR_RETURN_IF_ERROR(use(i, window));
      window = window.Subcord(window.size() - std::min<size_t>(window.size(), kRangeAlignment),
                              kRangeAlignment);
    }
    return absl::OkStatus();
  }

  void StartDigest() override { digest_.emplace(); }
  absl::StatusOr<absl::uint128> FinishDigest() override {
    TR_RETURN_IF_ERROR(SkipTo(size_));
    return digest_.value().value();
  }

 private:
  // Large enough to hide a launch, and small enough to stay in a CPU's cache.
  static constexpr int64_t kPieceBytes = int64_t{4} << 20;

  absl::StatusOr<absl::Cord> Next(int64_t bytes) {
    TR_ASSIGN_OR_RETURN(absl::Cord next, call_.Read(position_ + read_, bytes));
    read_ += bytes;
    if (digest_) digest_->Add(next);
    return next;
  }

  absl::Status SkipTo(int64_t position) {
    while (read_ < position)
      TR_RETURN_IF_ERROR(Next(std::min(position - read_, kPieceBytes)).status());
    return absl::OkStatus();
  }

  Call& call_;
  int64_t position_;
  int64_t size_;
  int64_t read_ = 0;
  std::optional<Digest> digest_;
};

class Stored final : public Source {
 public:
  Stored(std::shared_ptr<const StoredTensor> tensor, Backend& backend)
      : tensor_(std::move(tensor)), backend_(backend) {}

  int64_t size() const override { return tensor_->bytes; }
  Traits traits() const override {
    return {.piece_bytes = kPieceBytes, .resident = tensor_->buffer.get()};
  }
  MemoryNeed NeedFor(int64_t) const override { return {.host = std::min(size(), kPieceBytes)}; }

  absl::Status Read(int64_t count, RangeOf range_of, Use use) override {
    for (int64_t i = 0; i < count; ++i) {
      const ByteRange range = range_of(i);
      HostBytes bytes(range.size());
      TR_RETURN_IF_ERROR(
          backend_.Acquire()->Download(tensor_->buffer.get() + range.begin, bytes.span()));
      TR_RETURN_IF_ERROR(use(i, std::move(bytes).ToCord()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::uint128> FinishDigest() override { return tensor_->digest; }

 private:
  static constexpr int64_t kPieceBytes = int64_t{4} << 20;

  std::shared_ptr<const StoredTensor> tensor_;
  Backend& backend_;
};

// A stream goes in parts that are still in a core's cache after their digest has read them.
int64_t StepOf(const Source& source) {
  return source.traits().seeks ? source.traits().piece_bytes : int64_t{512} << 10;
}

}  // namespace

std::unique_ptr<Source> HostSource(absl::Cord bytes) {
  return std::make_unique<Host>(std::move(bytes));
}

std::unique_ptr<Source> LentSource(const Loans& loans, std::string name, int64_t bytes) {
  return std::make_unique<Lent>(loans, std::move(name), bytes);
}

std::unique_ptr<Source> StreamedSource(Call& call, int64_t position, int64_t bytes) {
  return std::make_unique<Streamed>(call, position, bytes);
}

std::unique_ptr<Source> StoredSource(std::shared_ptr<const StoredTensor> tensor, Backend& backend) {
  return std::make_unique<Stored>(std::move(tensor), backend);
}

int64_t RangesIn(const Source& source, ByteRange range) {
  return CeilDiv(range.size(), StepOf(source));
}

absl::Status ReadInOrder(Source& source, ByteRange range, const Call& call, Source::Use use) {
  const int64_t step = StepOf(source);
  const auto part = [&](int64_t i) {
    const int64_t begin = range.begin + i * step;
    return ByteRange{begin, begin + std::min(step, range.end - begin)};
  };
  return source.Read(RangesIn(source, range), part, [&](int64_t i, const absl::Cord& bytes) {
    TR_RETURN_IF_ERROR(call.Check());
    return use(part(i).begin, bytes);
  });
}

absl::StatusOr<absl::Cord> Load(Source& source, ByteRange range, const Call& call) {
  const bool borrowed = source.traits().pinned;
  absl::Cord all;
  TR_RETURN_IF_ERROR(ReadInOrder(source, range, call, [&](int64_t, const absl::Cord& bytes) {
    all.Append(borrowed ? absl::Cord(std::string(bytes)) : bytes);
    return absl::OkStatus();
  }));
  return all;
}

absl::Status Upload(Source& source, ByteRange range, const Call& call, Backend& backend,
                    std::byte* destination) {
  return ReadInOrder(source, range, call, [&](int64_t position, const absl::Cord& bytes) {
    const std::unique_ptr<Lease> lease = backend.Acquire();
    TR_RETURN_IF_ERROR(lease->Upload(bytes, destination + (position - range.begin)));
    return lease->Wait();
  });
}

}  // namespace tensorreduce
