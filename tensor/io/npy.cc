#include "tensor/io/npy.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "tensor/io/elements.h"
#include "tensor/io/errors.h"
#include "tensor/io/file.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

absl::StatusOr<Tensor> DecodeNpy(const absl::Cord& file) {
  TR_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(file));
  TR_ASSIGN_OR_RETURN(View view, NpyView(header, file.size()));
  TR_ASSIGN_OR_RETURN(absl::Cord data,
                      NpyElements(header, file, std::numeric_limits<int64_t>::max()));
  return Tensor{std::move(view), std::move(data)};
}

absl::Cord EncodeNpy(const Tensor& tensor) {
  const DType stored = NumPyStorage(tensor.view.dtype());
  absl::Cord file(MakeNpyHeader(stored, tensor.view.shape()));
  file.Append(PackElements(tensor, stored));
  return file;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  TR_ASSIGN_OR_RETURN(const absl::Cord file, ReadFile(path));
  return At(path, DecodeNpy(file));
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  return WriteFile(path, EncodeNpy(tensor));
}

}  // namespace tensorreduce
