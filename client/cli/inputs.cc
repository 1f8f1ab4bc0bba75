#include "client/cli/inputs.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/rendering/text.h"
#include "client/cli/server_file.h"
#include "proto/convert.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/read.h"
#include "tensor/io/select.h"
#include "tensor/slice.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// A tensor before --view, and how to put any view of its buffer in a request.
struct Source {
  std::string name;
  absl::StatusOr<View> view;
  std::function<absl::StatusOr<v1::Tensor>(const View&)> describe;
  std::string version;
  std::string_view widened_from = "";
};
using Sources = absl::StatusOr<std::vector<Source>>;

Sources FromLocalFile(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const TensorFile file, OpenTensorFile(command.files.front(), command.read));
  for (const std::string& note : file.notes) session.Note(note);
  std::vector<Source> sources;
  sources.reserve(file.members.size());
  for (const Member& member : file.members) {
    const auto describe = [member](const View& view) -> absl::StatusOr<v1::Tensor> {
      TR_ASSIGN_OR_RETURN(const Tensor whole, member.Load());
      v1::Tensor trimmed = ToProto(Trim({view, whole.data}));
      // A Cord copies a few bytes, and the client then can't tell where they are from.
      TR_RETURN_IF_ERROR(CheckStamps(whole.data));
      return trimmed;
    };
    sources.push_back({member.name, member.view, describe, member.version, member.widened_from});
  }
  return sources;
}

Sources FromServerFile(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  TR_ASSIGN_OR_RETURN(const std::vector<ServerTensor> members, LocateOnServer(client, command));
  std::vector<Source> sources;
  sources.reserve(members.size());
  for (const ServerTensor& member : members) {
    const std::string place = absl::StrCat(
        "--server-file ", std::filesystem::path(member.range.path()).lexically_normal().native(),
        " ", member.range.version());
    const auto describe = [range = member.range](const View& view) {
      const int64_t size = SizeOf(view.dtype());
      // As in Trim, elements keep their place within 16 bytes.
      const int64_t skipped = view.span_begin() * size / 16 * 16;
      const int64_t bytes = view.span_end() * size - skipped;
      v1::Tensor tensor = ViewToProto(view.WithoutPrefix(skipped / size), bytes);
      *tensor.mutable_file() = range;
      tensor.mutable_file()->set_offset_bytes(range.offset_bytes() + skipped);
      tensor.mutable_file()->set_size_bytes(bytes);
      return tensor;
    };
    sources.push_back({member.name, member.view, describe, place});
  }
  return sources;
}

Sources FromStoredTensor(const Command& command, Session& session) {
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
  return std::vector<Source>{{"", ViewFromProto(stored.tensor(), bytes, "the stored tensor"),
                              describe,
                              absl::StrCat(request.name(), " ", stored.create_time().seconds(), " ",
                                           stored.create_time().nanos())}};
}

absl::StatusOr<View> Sliced(const Source& source, const std::string& syntax) {
  if (!source.view.ok()) return source.view;
  absl::StatusOr<View> view = Slice(*source.view, syntax);
  if (view.ok()) return view;
  return About(source.name,
               absl::InvalidArgumentError(absl::StrCat("--view ", view.status().message())));
}

}  // namespace

absl::StatusOr<std::vector<Input>> OpenInputs(const Command& command, Session& session,
                                              bool only_one) {
  const auto open = !command.stored.empty()        ? FromStoredTensor
                    : !command.server_file.empty() ? FromServerFile
                                                   : FromLocalFile;
  TR_ASSIGN_OR_RETURN(const std::vector<Source> all, open(command, session));
  if (all.empty())
    return About(SourceName(command), absl::InvalidArgumentError("holds no tensors"));
  Sources picked = Select(all, command.tensors, only_one);
  if (!picked.ok()) return About(SourceName(command), picked.status());
  std::ranges::sort(*picked, NaturallyBefore, &Source::name);

  std::vector<Input> inputs;
  inputs.reserve(picked->size());
  for (const Source& source : *picked) {
    const absl::StatusOr<View> view = Sliced(source, command.view);
    const auto load = [view, describe = source.describe] {
      return view.ok() ? describe(*view) : view.status();
    };
    inputs.push_back({source.name, view, load, source.version, source.widened_from});
  }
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
