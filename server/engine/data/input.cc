#include "server/engine/data/input.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/convert.h"
#include "server/engine/data/file_info.h"
#include "server/engine/data/files.h"
#include "server/engine/data/tensor_store.h"
#include "server/engine/resources.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<std::unique_ptr<Source>> OpenStreamed(int64_t bytes, std::string_view field,
                                                     Call& call) {
  TR_ASSIGN_OR_RETURN(const int64_t position,
                      call.Expect(bytes, absl::StrCat(field, ".streamed_bytes")));
  return StreamedSource(call, position, bytes);
}

absl::Status CheckNoValues(const v1::Tensor& message, std::string_view field) {
  if (message.values().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " has both `values` and other storage; give one of them"));
}

absl::Status NoDataRoot(std::string_view field) {
  return absl::FailedPreconditionError(
      absl::StrCat(field, " is set, but the server was started without --data-root"));
}

}  // namespace

absl::StatusOr<Input> Inputs::Open(const v1::Tensor& message, std::string_view field,
                                   Call& call) const {
  if (message.has_stored_tensor()) return OpenStored(message, field);
  if (message.has_file()) return OpenFileRange(message, field, call);
  if (message.has_streamed_bytes()) {
    TR_ASSIGN_OR_RETURN(auto source, OpenStreamed(message.streamed_bytes(), field, call));
    return WithView(message, field, std::move(source));
  }
  TR_RETURN_IF_ERROR(CheckElements(limits_, message.shape(), field));
  TR_ASSIGN_OR_RETURN(Tensor tensor, FromProto(message, field));
  return Input{std::move(tensor.view), HostSource(std::move(tensor.data))};
}

absl::StatusOr<std::unique_ptr<Source>> Inputs::Open(const v1::State& message,
                                                     std::string_view field, Call& call) const {
  if (message.streamed_bytes() == 0) return HostSource(message.data());
  TR_ASSIGN_OR_RETURN(auto source, OpenStreamed(message.streamed_bytes(), field, call));
  if (message.data().empty()) return source;
  return absl::InvalidArgumentError(
      absl::StrCat(field, " has both `data` and `streamed_bytes`; give one of them"));
}

absl::StatusOr<Input> Inputs::OpenStored(const v1::Tensor& message, std::string_view field) const {
  if (const auto lent = loans_.size_of ? loans_.size_of(message.stored_tensor()) : std::nullopt)
    return WithView(message, field, LentSource(loans_, message.stored_tensor(), *lent));
  TR_ASSIGN_OR_RETURN(const std::string id, IdOfName(message.stored_tensor(), kStoredTensors,
                                                     absl::StrCat(field, ".stored_tensor")));
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<const StoredTensor> stored,
                      store_.Find(id, absl::Now()));
  if (message.dtype() != v1::DATA_TYPE_UNSPECIFIED)
    return WithView(message, field, StoredSource(stored, backend_));
  TR_RETURN_IF_ERROR(CheckNoValues(message, field));
  if (!message.shape().empty() || !message.strides().empty() || message.offset() != 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        field, ".dtype is unset, which asks for the stored tensor's own view, but shape, strides ",
        "or offset is set; give the dtype too, or none of them"));
  }
  return Input{stored->view, StoredSource(stored, backend_)};
}

absl::StatusOr<Input> Inputs::OpenFileRange(const v1::Tensor& message, std::string_view field,
                                            const Call& call) const {
  const std::string file_field = absl::StrCat(field, ".file");
  if (files_ == nullptr) return NoDataRoot(file_field);
  const v1::FileRange& file = message.file();
  const std::optional<int64_t> size =
      file.has_size_bytes() ? std::optional(file.size_bytes()) : std::nullopt;
  TR_ASSIGN_OR_RETURN(
      auto source,
      files_->Open({file.path(), file.offset_bytes(), size, file.version()}, file_field, call));
  return WithView(message, field, std::move(source));
}

absl::StatusOr<v1::FileInfo> Inputs::GetFileInfo(const v1::GetFileInfoRequest& request,
                                                 Call& call) const {
  if (files_ == nullptr) return NoDataRoot("path");
  return DescribeFile(files_->root(), limits_, request, call);
}

absl::StatusOr<Input> Inputs::WithView(const v1::Tensor& message, std::string_view field,
                                       std::unique_ptr<Source> source) const {
  TR_RETURN_IF_ERROR(CheckNoValues(message, field));
  TR_RETURN_IF_ERROR(CheckElements(limits_, message.shape(), field));
  TR_ASSIGN_OR_RETURN(View view, ViewFromProto(message, source->size(), field));
  return Input{std::move(view), std::move(source)};
}

}  // namespace tensorreduce
