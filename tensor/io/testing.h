// Files for tests.

#ifndef TENSORREDUCE_TENSOR_IO_TESTING_H_
#define TENSORREDUCE_TENSOR_IO_TESTING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "tensor/io/read.h"

namespace tensorreduce {

// Each test has an empty folder.
class FolderTest : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  std::string Path(const std::string& name) const { return directory_ + "/" + name; }
  // Makes the folders on the way, and gives the path.
  std::string Write(const std::string& name, std::string_view bytes) const;

  std::string directory_ = ::testing::TempDir() + "/io_test.XXXXXX";
};

// The file that holds `tensors`.
std::string Encoded(std::string_view format, const std::vector<NamedTensor>& tensors);

absl::StatusOr<TensorFile> Decode(const std::string& path, std::string_view bytes,
                                  const ReadOptions& options = {});

// A line for each member, such as "a: int8 (2,) 0 1" with its elements in row-major order, or an
// error's message in place of the member or of the whole.
std::string Contents(const absl::StatusOr<TensorFile>& file);

// The memory that this process's mappings of `path` keep resident.
int64_t ResidentBytes(const std::string& path);

// EncodeTensors and then WriteFile. Messages start with the path.
absl::Status WriteTensorFile(const std::string& path, absl::Span<const NamedTensor> tensors);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_TESTING_H_
