// The tensors and states of a request, whatever their storage: validated, and ready to read.
//
//   TR_ASSIGN_OR_RETURN(Input input, inputs.Open(request.input(), "input", call));
//   TR_ASSIGN_OR_RETURN(absl::Cord bytes, Load(*input.source, input.span(), call));

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_INPUT_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_INPUT_H_

#include <atomic>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"
#include "server/engine/call.h"
#include "server/engine/data/loans.h"
#include "server/engine/data/source.h"
#include "server/engine/limits.h"
#include "tensor/view.h"

namespace tensorreduce {

namespace v1 {
class FileInfo;
class GetFileInfoRequest;
class State;
class Tensor;
}  // namespace v1

class Files;
class TensorStore;

struct Input {
  // Validated against source->size().
  View view;
  std::unique_ptr<Source> source;

  // The bytes from the view's first element in memory to its last.
  ByteRange span() const {
    return {view.span_begin() * SizeOf(view.dtype()), view.span_end() * SizeOf(view.dtype())};
  }
};

// The same for any view, from where its elements keep their alignment.
inline ByteRange RangeOf(const View& view) {
  const int64_t size = SizeOf(view.dtype());
  return {view.span_begin() * size / kRangeAlignment * kRangeAlignment, view.span_end() * size};
}

// Thread-safe.
class Inputs {
 public:
  // `files` is null without a data root. All must outlive this.
  Inputs(Backend& backend, const Limits& limits, const TensorStore& store, Files* files,
         const Loans& loans)
      : backend_(backend),
        limits_(limits),
        store_(store),
        files_(files),
        loans_(loans),
        free_spill_bytes_(std::make_shared<std::atomic<int64_t>>(limits.max_memory_bytes / 8)) {}

  // `field` is the message's path in its request. A streamed buffer takes its place in the stream
  // even if the rest of the message is wrong, so open them in the order in which they are sent.
  absl::StatusOr<Input> Open(const v1::Tensor& message, std::string_view field, Call& call) const;
  absl::StatusOr<std::unique_ptr<Source>> Open(const v1::State& message, std::string_view field,
                                               Call& call) const;

  absl::StatusOr<v1::FileInfo> GetFileInfo(const v1::GetFileInfoRequest& request, Call& call) const;

  Backend& backend() const { return backend_; }
  const Limits& limits() const { return limits_; }
  // For the SpillRoom of each call. It comes on top of the memory that calls reserve.
  std::atomic<int64_t>& free_spill_bytes() const { return *free_spill_bytes_; }

 private:
  absl::StatusOr<Input> OpenStored(const v1::Tensor& message, std::string_view field) const;
  absl::StatusOr<Input> OpenFileRange(const v1::Tensor& message, std::string_view field,
                                      const Call& call) const;
  absl::StatusOr<Input> WithView(const v1::Tensor& message, std::string_view field,
                                 std::unique_ptr<Source> source) const;

  Backend& backend_;
  const Limits& limits_;
  const TensorStore& store_;
  Files* files_;
  const Loans& loans_;
  // Copies share it.
  std::shared_ptr<std::atomic<int64_t>> free_spill_bytes_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_INPUT_H_
