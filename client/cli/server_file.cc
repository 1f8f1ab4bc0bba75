#include "client/cli/server_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/cli/session.h"
#include "client/cli/text.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

v1::Tensor ByteRange(const std::string& path, int64_t offset, int64_t size) {
  v1::Tensor tensor;
  tensor.set_dtype(v1::DATA_TYPE_UINT8);
  tensor.add_shape(size);
  tensor.mutable_file()->set_path(path);
  tensor.mutable_file()->set_offset_bytes(offset);
  tensor.mutable_file()->set_size_bytes(size);
  return tensor;
}

// An elementwise maximum returns its input.
v1::ReduceRequest Identity() {
  v1::ReduceRequest request;
  request.mutable_reduction()->set_op(v1::OP_MAX);
  request.mutable_reduction()->set_elementwise(true);
  return request;
}

absl::StatusOr<absl::Cord> ReadStart(const Client& client, const std::string& path, int64_t size) {
  v1::ReduceRequest request = Identity();
  *request.mutable_input() = ByteRange(path, 0, size);
  TR_ASSIGN_OR_RETURN(const v1::ReduceResponse response, client.Reduce(request));
  return response.output().data();
}

// Finds the size of a readable file a digit at a time, from which bytes can be read. A call tries
// every value of one digit.
absl::StatusOr<int64_t> FindSize(const Client& client, const std::string& path) {
  constexpr int kDigitBits = 5;
  int64_t size = 0;
  for (int shift = 45; shift >= 0; shift -= kDigitBits) {
    v1::BatchReduceRequest batch;
    for (int64_t digit = 1; digit < (1 << kDigitBits); ++digit) {
      v1::BatchReduceRequest::Task& task = *batch.add_tasks();
      task.set_input(batch.inputs_size());
      *task.mutable_request() = Identity();
      *batch.add_inputs() = ByteRange(path, size + (digit << shift) - 1, 1);
    }
    TR_ASSIGN_OR_RETURN(const v1::BatchReduceResponse response, client.BatchReduce(batch));
    for (const v1::BatchReduceResponse::Result& result : response.results()) {
      const absl::Status status = StatusOf(result);
      if (absl::IsOutOfRange(status) || absl::IsInvalidArgument(status)) break;
      TR_RETURN_IF_ERROR(status);
      size += int64_t{1} << shift;
    }
  }
  return size;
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

}  // namespace

absl::StatusOr<std::vector<MemberRange>> LocateOnServer(const Client& client,
                                                        const Command& command) {
  const std::string& path = command.server_file;
  // If this works, a range can fail only by lying past the end.
  TR_RETURN_IF_ERROR(ReadStart(client, path, 0).status());
  TR_ASSIGN_OR_RETURN(const int64_t file_size, FindSize(client, path));
  if (command.offset || (command.read.dtype && !PromisesAHeader(path))) {
    absl::StatusOr<std::vector<MemberRange>> raw = LocateRaw(command, file_size);
    return raw.ok() ? raw : About(path, raw.status());
  }

  TR_ASSIGN_OR_RETURN(const absl::Cord probe,
                      ReadStart(client, path, std::min(file_size, kHeaderProbeBytes)));
  const absl::StatusOr<int64_t> header_size = HeaderSize(probe, file_size);
  if (!header_size.ok()) {
    const absl::Status error = About(path, header_size.status());
    return PromisesAHeader(path) ? error
                                 : Advised(error, "for raw bytes, give --dtype and --shape");
  }
  TR_ASSIGN_OR_RETURN(const absl::Cord header, ReadStart(client, path, *header_size));
  absl::StatusOr<std::vector<MemberRange>> members = LocateMembers(header, file_size);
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

}  // namespace tensorreduce::cli
