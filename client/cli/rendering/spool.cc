#include "client/cli/rendering/spool.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {

absl::StatusOr<View> StreamedView(const v1::Tensor& tensor) {
  return ViewFromProto(tensor, tensor.streamed_bytes(), "the reply's output");
}

Spool::~Spool() {
  if (file_ >= 0) close(file_);
}

absl::Status Spool::Begin(int index, const v1::Tensor& tensor) {
  TR_ASSIGN_OR_RETURN(const View view, StreamedView(tensor));
  Entry entry = {{view, absl::Cord()}, tensor.streamed_bytes()};
  if (entry.size <= memory_left_) {
    memory_left_ -= entry.size;
  } else {
    if (file_ < 0) {
      std::string path = directory_ + "/.tensorreduce-XXXXXX";
      file_ = mkstemp(path.data());
      if (file_ < 0) return LastError();
      unlink(path.c_str());
    }
    entry.offset = std::exchange(file_size_, file_size_ + entry.size);
  }
  entries_.insert_or_assign(first_index_ + index, std::move(entry));
  return absl::OkStatus();
}

absl::Status Spool::Append(int index, const absl::Cord& bytes) {
  Entry& entry = entries_.at(first_index_ + index);
  if (!entry.offset) {
    entry.tensor.data.Append(bytes);
    entry.received += static_cast<int64_t>(bytes.size());
    return absl::OkStatus();
  }
  for (std::string_view chunk : bytes.Chunks()) {
    while (!chunk.empty()) {
      const ssize_t count =
          pwrite(file_, chunk.data(), chunk.size(), *entry.offset + entry.received);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError();
      chunk.remove_prefix(count);
      entry.received += count;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedTensor>> Spool::Take(const std::vector<std::string>& names) {
  const std::optional<absl::Cord> file = file_ < 0 ? absl::Cord() : MapFile(file_, file_size_);
  if (!file) return LastError();
  std::vector<NamedTensor> tensors;
  for (const std::string& name : names) {
    const auto node = entries_.extract(static_cast<int>(tensors.size()));
    if (!node || node.mapped().received != node.mapped().size) {
      return absl::DataLossError("the reply lacks part of its output");
    }
    Entry& entry = node.mapped();
    if (entry.offset) entry.tensor.data = file->Subcord(*entry.offset, entry.size);
    tensors.push_back({name, std::move(entry.tensor)});
  }
  return tensors;
}

absl::Status Spool::LastError() const {
  const int number = errno;
  return absl::ErrnoToStatus(
      number, absl::StrCat("can't keep the result in a temporary file in ", directory_));
}

}  // namespace tensorreduce::cli
