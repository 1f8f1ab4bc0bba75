#include "client/cli/inputs.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/errors.h"
#include "tensor/io/read.h"
#include "tensor/io/select.h"
#include "tensor/slice.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

using Inputs = absl::StatusOr<std::vector<Input>>;

Inputs FromLocalFile(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const TensorFile file, OpenTensorFile(command.files.front(), command.read));
  for (const std::string& note : file.notes) session.Note(note);
  std::vector<Input> inputs;
  inputs.reserve(file.members.size());
  for (const Member& member : file.members) {
    const auto describe = [member](const View& view) -> absl::StatusOr<v1::Tensor> {
      TR_ASSIGN_OR_RETURN(const Tensor whole, member.Load());
      v1::Tensor trimmed = ToProto(Trim({view, whole.data}));
      // A Cord copies a few bytes, and the client then can't tell where they are from.
      TR_RETURN_IF_ERROR(CheckStamps(whole.data));
      return trimmed;
    };
    inputs.push_back({member.name, member.view, describe, member.version, member.widened_from});
  }
  return inputs;
}

// `view` lies in `range`, which has the version that it is true of.
Input InServerFile(const std::string& name, const absl::StatusOr<View>& view,
                   const v1::FileRange& range) {
  const auto describe = [range](const View& part) {
    const int64_t size = SizeOf(part.dtype());
    // As in Trim, elements keep their place within 16 bytes.
    const int64_t skipped = part.span_begin() * size / 16 * 16;
    const int64_t bytes = part.span_end() * size - skipped;
    v1::Tensor tensor = ViewToProto(part.WithoutPrefix(skipped / size), bytes);
    *tensor.mutable_file() = range;
    tensor.mutable_file()->set_offset_bytes(range.offset_bytes() + skipped);
    tensor.mutable_file()->set_size_bytes(bytes);
    return tensor;
  };
  return {name, view, describe,
          absl::StrCat("--server-file ",
                       std::filesystem::path(range.path()).lexically_normal().native(), " ",
                       range.version())};
}

Inputs FromRawServerFile(const Client& client, const Command& command) {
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
    return Invalid("--shape takes sizes of 0 or more, and at most one -1");
  }
  if (const int64_t others = ElementCount(shape).value_or(0); open != shape.end() && others > 0) {
    *open = rest / SizeOf(dtype) / others;
  }
  // Only --offset and a whole shape can mean a part of the file.
  const std::optional<int64_t> count = ElementCount(shape);
  const bool fits = count && *count <= rest / SizeOf(dtype) && offset <= file_size;
  const int64_t size = fits ? *count * SizeOf(dtype) : 0;
  if (!fits || (size != rest && (!command.offset || open != shape.end()))) {
    return Invalid(
        absl::StrFormat("%s: has %d bytes from offset %d, which don't make %s of shape %s; check "
                        "--dtype, --shape and --offset",
                        command.server_file, rest, offset, Name(dtype), ShapeToString(asked)));
  }
  v1::FileRange range;
  range.set_path(command.server_file);
  range.set_offset_bytes(offset);
  range.set_version(info.version());
  return std::vector{InServerFile("", View::Create(dtype, shape, {}, 0, size), range)};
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
      Invalid(absl::StrFormat(
          "its header says %s of shape %s; leave out --dtype and --shape, or give --offset too",
          Name(view.dtype()), ShapeToString(view.shape()))));
}

// By its headers, or as raw bytes by --dtype, --shape and --offset.
Inputs FromServerFile(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  if (command.offset) return FromRawServerFile(client, command);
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
    if (command.read.dtype) return FromRawServerFile(client, command);
    return Advised(info.status(), "for raw bytes, give --dtype and --shape");
  }
  TR_RETURN_IF_ERROR(info.status());
  std::vector<Input> inputs;
  inputs.reserve(info->tensors_size());
  for (const v1::FileInfo::Member& member : info->tensors()) {
    absl::StatusOr<View> view = ViewOf(member, command.read);
    if (!view.ok()) view = About(command.server_file, view.status());
    inputs.push_back(InServerFile(member.key(), view, member.tensor().file()));
  }
  return inputs;
}

Inputs FromStoredTensor(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  v1::GetStoredTensorRequest request;
  request.set_name(StoredTensorName(command.stored));
  TR_ASSIGN_OR_RETURN(const v1::StoredTensor stored, client.GetStoredTensor(request));
  const int64_t bytes = stored.size_bytes();
  const auto describe = [name = request.name(), bytes,
                         sliced = !command.view.empty()](const View& view) {
    // With no view of its own, a request stays right if the tensor is replaced meanwhile.
    v1::Tensor tensor = sliced ? ViewToProto(view, bytes) : v1::Tensor();
    tensor.set_stored_tensor(name);
    return tensor;
  };
  return std::vector<Input>{{"", ViewFromProto(stored.tensor(), bytes, "the stored tensor"),
                             describe,
                             absl::StrCat(request.name(), " ", stored.create_time().seconds(), " ",
                                          stored.create_time().nanos())}};
}

absl::StatusOr<View> Sliced(const Input& input, const std::string& syntax) {
  if (!input.view.ok()) return input.view;
  absl::StatusOr<View> view = Slice(*input.view, syntax);
  if (view.ok()) return view;
  return About(input.name, Invalid("--view ", view.status().message()));
}

}  // namespace

absl::StatusOr<std::vector<Input>> OpenInputs(const Command& command, Session& session,
                                              bool only_one) {
  const auto open = !command.stored.empty()        ? FromStoredTensor
                    : !command.server_file.empty() ? FromServerFile
                                                   : FromLocalFile;
  TR_ASSIGN_OR_RETURN(const std::vector<Input> all, open(command, session));
  if (all.empty()) return About(SourceName(command), Invalid("holds no tensors"));
  std::vector<std::string_view> names(all.size());
  std::ranges::transform(all, names.begin(), &Input::name);
  const absl::StatusOr<std::vector<size_t>> picked = SelectNames(names, command.tensors, only_one);
  if (!picked.ok()) return About(SourceName(command), picked.status());

  std::vector<Input> inputs;
  for (const size_t i : *picked) inputs.emplace_back(all[i]).view = Sliced(all[i], command.view);
  std::ranges::sort(inputs, NaturallyBefore, &Input::name);
  return inputs;
}

absl::StatusOr<Input> OpenOneInput(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(std::vector<Input> inputs, OpenInputs(command, session, /*only_one=*/true));
  return std::move(inputs.front());
}

std::string SourceName(const Command& command) {
  if (command.files.empty()) return command.stored + command.server_file;
  return command.files.front() == "-" ? "standard input" : command.files.front();
}

int64_t SpanBytes(const View& view) {
  return (view.span_end() - view.span_begin()) * SizeOf(view.dtype());
}

}  // namespace tensorreduce::cli
