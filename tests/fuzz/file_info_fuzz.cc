// GetFileInfo on a folder of any files, which must find what the local readers find there.
//
// An input is files with kNextFile between them, each as a name, a colon and its bytes.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "proto/convert.h"
#include "server/engine/data/file_info.h"
#include "tensor/io/escape.h"
#include "tensor/io/file.h"
#include "tensor/io/read.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNextFile = "<f>";
constexpr int kMostFiles = 6;

// Bare JSON gets its length and some data, which mutation would seldom keep in step with it.
std::string Completed(std::string_view name, std::string_view bytes) {
  if (name.ends_with("json") || !bytes.starts_with('{')) return std::string(bytes);
  const uint64_t length = bytes.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(bytes) + "data";
}

void CheckPrintable(std::string_view message) {
  CHECK(!message.empty());
  CHECK_EQ(message, EscapeForTerminal(message));
}

void CheckMember(const fs::path& root, const v1::FileInfo::Member& member, const Member& local) {
  CHECK_EQ(member.key(), local.name);
  CHECK_EQ(member.has_tensor(), local.view.ok() && local.widened_from.empty());
  if (!member.has_tensor()) return CheckPrintable(member.error().message());
  const v1::FileRange& range = member.tensor().file();
  const View view = ViewFromProto(member.tensor(), range.size_bytes(), "tensor").value();
  const Tensor tensor = local.Load().value();
  CHECK(view.dtype() == tensor.view.dtype() && view.shape() == tensor.view.shape() &&
        view.strides() == tensor.view.strides());
  CHECK(tensor.data ==
        ReadFile(root / range.path())->Subcord(range.offset_bytes(), range.size_bytes()));
}

void Describe(const fs::path& root, const std::string& path) {
  const Limits limits = WithDefaults({.max_memory_bytes = 1 << 20}, 0, int64_t{1} << 30);
  static Admission admission(limits);
  CHECK_EQ(admission.usage().memory.host, 0);
  Admission::Ticket ticket = admission.Enter(0).value();
  Call call(ticket);
  v1::GetFileInfoRequest request;
  request.set_path(path);
  request.set_return_tensors(true);
  const absl::StatusOr<v1::FileInfo> info = DescribeFile(
      DataRoot::Open(root).value(), limits, request, call, {.shards = 4, .tensors = 8});
  if (!info.ok()) {
    const absl::Status& error = info.status();
    CHECK(absl::IsInvalidArgument(error) || absl::IsNotFound(error) ||
          absl::IsResourceExhausted(error))
        << error;
    return CheckPrintable(error.message());
  }
  const absl::StatusOr<TensorFile> local = OpenTensorFile(root / path);
  CHECK_OK(local);
  CHECK_EQ(info->tensors_size(), std::ssize(local->members));
  for (int i = 0; i < info->tensors_size(); ++i)
    CheckMember(root, info->tensors(i), local->members[i]);
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  const std::string npy = "{'descr':'<i2','fortran_order':True,'shape':(2,2)}";
  const std::string a = R"({"a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}})";
  const std::vector<std::string> numbered = {
      "1-of-2.safetensors:" + a,
      R"(2-of-2.safetensors:{"b":{"dtype":"F4","shape":[8],"data_offsets":[0,4]}})"};
  const std::vector<std::string> indexed = {
      R"(m.safetensors.index.json:{"weight_map":{"a":"./s"}})", "s:" + a};
  return {"x:\x93NUMPY" + std::string{1, 0, static_cast<char>(npy.size()), 0} + npy + "12345678",
          absl::StrJoin(numbered, kNextFile), absl::StrJoin(indexed, kNextFile)};
}

void FuzzOne(std::string_view input) {
  std::string root = fs::temp_directory_path() / "tensorreduce-fuzz-XXXXXX";
  CHECK(mkdtemp(root.data()) != nullptr);
  const absl::Cleanup remove = [&] { fs::remove_all(root); };
  std::vector<std::string> paths = {"."};
  for (const std::string_view file :
       absl::StrSplit(input, absl::MaxSplits(kNextFile, kMostFiles - 1))) {
    const std::pair<std::string, std::string_view> parts =
        absl::StrSplit(file, absl::MaxSplits(':', 1));
    const auto& [name, bytes] = parts;
    if (name.starts_with("..") || name.find('/') != name.npos) continue;
    std::ofstream(fs::path(root) / name) << Completed(name, bytes);
    paths.push_back(name);
  }
  for (const std::string& path : paths) Describe(root, path);
}

}  // namespace tensorreduce
