// Writes a .npy file of any size as its elements arrive.
//
//   TR_ASSIGN_OR_RETURN(NpyWriter writer, NpyWriter::Create("out.npy", dtype, shape));
//   while (Next(&bytes)) TR_RETURN_IF_ERROR(writer.Append(bytes));
//   TR_RETURN_IF_ERROR(writer.Finish());

#ifndef TENSORREDUCE_TENSOR_IO_NPY_WRITER_H_
#define TENSORREDUCE_TENSOR_IO_NPY_WRITER_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "tensor/dtype.h"
#include "tensor/io/file.h"

namespace tensorreduce {

// The path is untouched until Finish succeeds, and a pipe lacks the last bytes until then, so that
// its reader can tell a failure. bfloat16 and float8 become float32, as in EncodeNpy.
class NpyWriter {
 public:
  static absl::StatusOr<NpyWriter> Create(const std::string& path, DType dtype,
                                          absl::Span<const int64_t> shape);

  // The next little-endian elements of `dtype` in row-major order, cut anywhere.
  absl::Status Append(const absl::Cord& bytes);
  // Fails unless every element has arrived.
  absl::Status Finish();

 private:
  NpyWriter(FileWriter file, DType dtype, int64_t bytes)
      : file_(std::move(file)), dtype_(dtype), bytes_left_(bytes) {}

  absl::Status Write(const absl::Cord& bytes);

  FileWriter file_;
  DType dtype_;
  int64_t bytes_left_;
  // The start of an element that is yet to be widened.
  absl::Cord partial_;
  absl::Cord last_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_NPY_WRITER_H_
