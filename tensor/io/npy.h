// NumPy's .npy files.
//
//   TR_ASSIGN_OR_RETURN(const Tensor tensor, ReadNpy("in.npy"));
//   TR_RETURN_IF_ERROR(WriteNpy("out.npy", tensor));

#ifndef TENSORREDUCE_TENSOR_IO_NPY_H_
#define TENSORREDUCE_TENSOR_IO_NPY_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/tensor.h"

namespace tensorreduce {

// Reads versions 1.0 to 3.0, with a header of at most 64 KiB, holding bool, integers, float16,
// float32 or float64. Fortran order becomes strides. The result shares the bytes of `file`, unless
// they are big-endian. Anything else, and a file whose size disagrees with its header, is
// INVALID_ARGUMENT.
absl::StatusOr<Tensor> DecodeNpy(const absl::Cord& file);

// Any view as a row-major, little-endian file. bfloat16 and float8, which NumPy lacks, become
// float32, which holds them exactly.
absl::Cord EncodeNpy(const Tensor& tensor);

// The same through ReadFile and WriteFile: mapped, and replaced atomically. Messages start with the
// path.
absl::StatusOr<Tensor> ReadNpy(const std::string& path);
absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_NPY_H_
