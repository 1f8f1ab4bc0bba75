#include "tensor/io/testing.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensor/io/errors.h"
#include "tensor/io/file.h"
#include "tensor/io/write.h"
#include "tensor/status_macros.h"
#include "tensor/testing.h"

namespace tensorreduce {

void FolderTest::SetUp() { ASSERT_NE(mkdtemp(directory_.data()), nullptr); }
void FolderTest::TearDown() { std::filesystem::remove_all(directory_); }

std::string FolderTest::Write(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories(std::filesystem::path(Path(name)).parent_path());
  EXPECT_EQ(WriteFile(Path(name), absl::Cord(bytes)), absl::OkStatus());
  return Path(name);
}

std::string Encoded(std::string_view format, const std::vector<NamedTensor>& tensors) {
  return std::string(EncodeTensors(format, tensors).value());
}

absl::StatusOr<TensorFile> Decode(const std::string& path, std::string_view bytes,
                                  const ReadOptions& options) {
  return DecodeTensorFile(path, absl::Cord(bytes), options);
}

std::string Contents(const absl::StatusOr<TensorFile>& file) {
  if (!file.ok()) return std::string(file.status().message());
  return absl::StrJoin(file->members, "\n", [](std::string* out, const Member& member) {
    const absl::StatusOr<Tensor> tensor = member.Load();
    if (!tensor.ok()) return absl::StrAppend(out, tensor.status().message());
    absl::StrAppend(out, member.name, member.name.empty() ? "" : ": ", Name(tensor->view.dtype()),
                    " ", ShapeToString(tensor->view.shape()));
    for (const double element : ElementsOf(*tensor)) absl::StrAppend(out, " ", element);
  });
}

int64_t ResidentBytes(const std::string& path) {
  const std::string name = std::filesystem::canonical(path);
  std::ifstream maps("/proc/self/smaps");
  int64_t bytes = 0;
  bool ours = false;
  for (std::string line; std::getline(maps, line);) {
    ours |= line.ends_with(name);
    if (!line.starts_with("Rss:")) continue;
    if (ours) bytes += std::stoll(line.substr(4)) << 10;
    ours = false;
  }
  return bytes;
}

absl::Status WriteTensorFile(const std::string& path, absl::Span<const NamedTensor> tensors) {
  TR_ASSIGN_OR_RETURN(const absl::Cord bytes, At(path, EncodeTensors(OutputFormat(path), tensors)));
  return WriteFile(path, bytes);
}

}  // namespace tensorreduce
