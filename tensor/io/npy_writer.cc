#include "tensor/io/npy_writer.h"

#include <optional>

#include "tensor/io/elements.h"
#include "tensor/io/errors.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

absl::StatusOr<NpyWriter> NpyWriter::Create(const std::string& path, DType dtype,
                                            absl::Span<const int64_t> shape) {
  int64_t bytes = 0;
  if (__builtin_mul_overflow(ElementCount(shape).value_or(0), SizeOf(dtype), &bytes)) bytes = 0;
  TR_RETURN_IF_ERROR(At(path, View::Create(dtype, shape, {}, 0, bytes).status()));
  TR_ASSIGN_OR_RETURN(FileWriter file, FileWriter::Create(path));
  TR_RETURN_IF_ERROR(file.Append(absl::Cord(MakeNpyHeader(NumPyStorage(dtype), shape))));
  return NpyWriter(std::move(file), dtype, bytes);
}

absl::Status NpyWriter::Append(const absl::Cord& bytes) {
  bytes_left_ -= static_cast<int64_t>(bytes.size());
  if (bytes_left_ < 0)
    return At(file_.path(), Invalid("more elements arrived than its shape holds"));
  if (bytes_left_ > 0) return Write(bytes);
  last_.Append(bytes);
  return absl::OkStatus();
}

absl::Status NpyWriter::Write(const absl::Cord& bytes) {
  if (NumPyHas(dtype_)) return file_.Append(bytes);
  partial_.Append(bytes);
  const int64_t count = static_cast<int64_t>(partial_.size()) / SizeOf(dtype_);
  const Tensor whole = {View::Dense(dtype_, {count}), partial_.Subcord(0, count * SizeOf(dtype_))};
  partial_.RemovePrefix(whole.data.size());
  return file_.Append(PackElements(whole, NumPyStorage(dtype_)));
}

absl::Status NpyWriter::Finish() {
  if (bytes_left_ == 0) {
    TR_RETURN_IF_ERROR(Write(last_));
    return file_.Commit();
  }
  return At(file_.path(), Invalid("not written, as ", bytes_left_ > 0 ? "fewer" : "more",
                                  " elements arrived than its shape holds"));
}

}  // namespace tensorreduce
