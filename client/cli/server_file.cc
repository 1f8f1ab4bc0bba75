#include "client/cli/server_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/cli/rendering/text.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

absl::StatusOr<absl::Cord> ReadStart(const Client& client, const std::string& path,
                                     const v1::FileInfo& info, int64_t size) {
  // An elementwise maximum returns its input.
  v1::ReduceRequest request;
  request.mutable_reduction()->set_op(v1::OP_MAX);
  request.mutable_reduction()->set_elementwise(true);
  v1::Tensor& bytes = *request.mutable_input();
  bytes.set_dtype(v1::DATA_TYPE_UINT8);
  bytes.add_shape(size);
  bytes.mutable_file()->set_path(path);
  bytes.mutable_file()->set_size_bytes(size);
  bytes.mutable_file()->set_version(info.version());
  TR_ASSIGN_OR_RETURN(const v1::ReduceResponse response, client.Reduce(request));
  return response.output().data();
}

absl::StatusOr<std::vector<MemberRange>> LocateRaw(const Command& command, int64_t file_size) {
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
    return absl::InvalidArgumentError(absl::StrFormat(
        "has %d bytes from offset %d, which don't make %s of shape %s; check --dtype, --shape and "
        "--offset",
        rest, offset, Name(dtype), ShapeToString(asked)));
  }
  return std::vector<MemberRange>{{"", View::Create(dtype, shape, {}, 0, size), offset, size}};
}

bool PromisesAHeader(const std::string& path) {
  return absl::EndsWithIgnoreCase(path, ".npy") || absl::EndsWithIgnoreCase(path, ".safetensors");
}

absl::StatusOr<std::vector<MemberRange>> Locate(const Client& client, const Command& command,
                                                const v1::FileInfo& info) {
  const std::string& path = command.server_file;
  const int64_t file_size = info.size_bytes();
  const auto as_raw = [&] {
    absl::StatusOr<std::vector<MemberRange>> raw = LocateRaw(command, file_size);
    return raw.ok() ? raw : About(path, raw.status());
  };
  if (command.offset) return as_raw();
  TR_ASSIGN_OR_RETURN(const absl::Cord probe,
                      ReadStart(client, path, info, std::min(file_size, kHeaderProbeBytes)));
  const bool has_format = ShowsAFormat(path, probe);
  if (command.read.dtype && !has_format) return as_raw();

  const absl::StatusOr<int64_t> header_size = HeaderSize(probe, file_size);
  if (!header_size.ok()) {
    absl::Status error = About(path, header_size.status());
    if (PromisesAHeader(path)) return error;
    return Advised(
        error, has_format ? "give it as a local FILE, or for raw bytes give --dtype and --offset 0"
                          : "for raw bytes, give --dtype and --shape");
  }
  TR_ASSIGN_OR_RETURN(const absl::Cord header, ReadStart(client, path, info, *header_size));
  absl::StatusOr<std::vector<MemberRange>> members =
      LocateMembers(header, file_size, command.read.dtype);
  if (!members.ok()) return About(path, members.status());
  for (MemberRange& member : *members) {
    if (member.view.ok() &&
        (command.read.dtype.value_or(member.view->dtype()) != member.view->dtype() ||
         command.read.shape.value_or(member.view->shape()) != member.view->shape())) {
      member.view = About(
          member.name,
          absl::InvalidArgumentError(absl::StrFormat(
              "its header says %s of shape %s; leave out --dtype and --shape, or give --offset too",
              Name(member.view->dtype()), ShapeToString(member.view->shape()))));
    }
    if (!member.view.ok()) member.view = About(path, member.view.status());
  }
  return members;
}

}  // namespace

absl::StatusOr<ServerFile> LocateOnServer(const Client& client, const Command& command) {
  v1::GetFileInfoRequest request;
  request.set_path(command.server_file);
  TR_ASSIGN_OR_RETURN(const v1::FileInfo info, client.GetFileInfo(request));
  TR_ASSIGN_OR_RETURN(std::vector<MemberRange> members, Locate(client, command, info));
  return ServerFile{info.version(), std::move(members)};
}

}  // namespace tensorreduce::cli
