// Collects the tensors of replies in bounded memory. The first are held, and the rest go to a
// nameless temporary file and come back mapped.
//
//   Spool spool("/tmp");
//   TR_RETURN_IF_ERROR(client.Scan(request, {.sink = &spool}).status());
//   TR_ASSIGN_OR_RETURN(const std::vector<NamedTensor> results, spool.Take({"cumsum"}));

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_SPOOL_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_SPOOL_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "tensor/io/member.h"
#include "tensor/tensor.h"

namespace tensorreduce::cli {

class Spool final : public OutputSink {
 public:
  explicit Spool(std::string directory, int64_t memory_bytes = int64_t{64} << 20)
      : directory_(std::move(directory)), memory_left_(memory_bytes) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() override;

  absl::Status Begin(int index, const v1::Tensor& tensor) override;
  absl::Status Append(int index, const absl::Cord& bytes) override;

  // Puts the next reply's tensors after those so far.
  void NextReply() { first_index_ = static_cast<int>(entries_.size()); }
  // Fails unless a whole tensor came for each name.
  absl::StatusOr<std::vector<NamedTensor>> Take(const std::vector<std::string>& names);

 private:
  struct Entry {
    Tensor tensor;
    int64_t size = 0;
    int64_t received = 0;
    // Where it lies in the file, if it does.
    std::optional<int64_t> offset = std::nullopt;
  };

  absl::Status LastError() const;

  std::string directory_;
  int64_t memory_left_;
  int file_ = -1;
  int64_t file_size_ = 0;
  int first_index_ = 0;
  std::map<int, Entry> entries_;
};

// The view of a reply's tensor that has `streamed_bytes`.
absl::StatusOr<View> StreamedView(const v1::Tensor& tensor);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_SPOOL_H_
