#include "client/cli/server_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "tensor/io/read.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::StatusOr<std::vector<ServerTensor>> LocateRaw(const Client& client, const Command& command) {
  v1::GetFileInfoRequest request;
  request.set_path(command.server_file);
  TR_ASSIGN_OR_RETURN(const v1::FileInfo info, client.GetFileInfo(request));
  const int64_t file_size = info.size_bytes();
  const DType dtype = *command.read.dtype;
  const int64_t offset = command.offset.value_or(0);
  const int64_t rest = std::max<int64_t>(file_size - offset, 0);
  const Extents asked = command.read.shape.value_or(Extents{-1});

  Extents shape = asked;
  const auto open = absl::c_find(shape, -1);
  if (open != shape.end()) *open = 1;
  if (absl::c_any_of(shape, [](int64_t size) { return size < 0; })) {
    return absl::InvalidArgumentError("--shape takes sizes of 0 or more, and at most one -1");
  }
  if (const int64_t others = ElementCount(shape).value_or(0); open != shape.end() && others > 0) {
    *open = rest / SizeOf(dtype) / others;
  }
  // Only --offset and a whole shape can mean a part of the file.
  const std::optional<int64_t> count = ElementCount(shape);
  const bool fits = count && *count <= rest / SizeOf(dtype) && offset <= file_size;
  const int64_t size = fits ? *count * SizeOf(dtype) : 0;
  if (!fits || (size != rest && (!command.offset || open != shape.end()))) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: has %d bytes from offset %d, which don't make %s of shape %s; check "
                        "--dtype, --shape and "
                        "--offset",
                        command.server_file, rest, offset, Name(dtype), ShapeToString(asked)));
  }
  ServerTensor raw = {.view = View::Create(dtype, shape, {}, 0, size)};
  raw.range.set_path(command.server_file);
  raw.range.set_offset_bytes(offset);
  raw.range.set_version(info.version());
  return std::vector{raw};
}

absl::StatusOr<View> ViewOf(const v1::FileInfo::Member& member, const ReadOptions& read) {
  if (member.has_error()) return FromProto(member.error());
  const v1::Tensor& tensor = member.tensor();
  TR_ASSIGN_OR_RETURN(View view,
                      ViewFromProto(tensor, tensor.file().size_bytes(), "the reply's tensor"));
  if (read.dtype.value_or(view.dtype()) == view.dtype() &&
      read.shape.value_or(view.shape()) == view.shape())
    return view;
  return About(
      member.key(),
      absl::InvalidArgumentError(absl::StrFormat(
          "its header says %s of shape %s; leave out --dtype and --shape, or give --offset too",
          Name(view.dtype()), ShapeToString(view.shape()))));
}

}  // namespace

absl::StatusOr<std::vector<ServerTensor>> LocateOnServer(const Client& client,
                                                         const Command& command) {
  if (command.offset) return LocateRaw(client, command);
  v1::GetFileInfoRequest request;
  request.set_path(command.server_file);
  request.set_return_tensors(true);
  if (command.read.dtype) request.set_untyped_dtype(ToProto(*command.read.dtype));
  const absl::StatusOr<v1::FileInfo> info = client.GetFileInfo(request);
  if (ReasonOf(info.status()) == v1::ERROR_REASON_UNKNOWN_FORMAT) {
    if (NamesAFormat(command.server_file)) {
      return Advised(info.status(),
                     "give it as a local FILE, or for raw bytes give --dtype and --offset 0");
    }
    if (command.read.dtype) return LocateRaw(client, command);
    return Advised(info.status(), "for raw bytes, give --dtype and --shape");
  }
  TR_RETURN_IF_ERROR(info.status());
  std::vector<ServerTensor> tensors;
  tensors.reserve(info->tensors_size());
  for (const v1::FileInfo::Member& member : info->tensors()) {
    absl::StatusOr<View> view = ViewOf(member, command.read);
    if (!view.ok()) view = About(command.server_file, view.status());
    tensors.push_back({member.key(), std::move(view), member.tensor().file()});
  }
  return tensors;
}

}  // namespace tensorreduce::cli
