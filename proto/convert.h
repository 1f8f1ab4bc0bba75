// Tensors to and from their messages. Bytes are shared, never copied.
//
//   TR_ASSIGN_OR_RETURN(Tensor input, FromProto(request.input(), "input"));
//   *response.mutable_output() = ToProto(output);

#ifndef TENSORREDUCE_PROTO_CONVERT_H_
#define TENSORREDUCE_PROTO_CONVERT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "tensor/dtype.h"
#include "tensor/tensor.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

// `field` is the path to the value in its request, with which error messages start. An unknown or
// unspecified dtype is INVALID_ARGUMENT.
absl::StatusOr<DType> FromProto(v1::DataType dtype, std::string_view field);
// Validates the view as View::Create does. `values` are rounded to a float dtype; one that an
// integer or bool dtype can't hold, or an integer beyond 2^53, is INVALID_ARGUMENT.
absl::StatusOr<Tensor> FromProto(const v1::Tensor& message, std::string_view field);

// The message's view alone, over a buffer of `buffer_bytes`.
absl::StatusOr<View> ViewFromProto(const v1::Tensor& message, int64_t buffer_bytes,
                                   std::string_view field);

v1::DataType ToProto(DType dtype);
// The view of a buffer of `buffer_bytes`, with no storage.
v1::Tensor ViewToProto(const View& view, int64_t buffer_bytes);
// With `data`. A row-major view of the buffer's start has no strides, and only its own bytes.
v1::Tensor ToProto(const Tensor& tensor);
// With the view's elements as row-major `values`. An integer beyond 2^53 is OUT_OF_RANGE.
absl::StatusOr<v1::Tensor> ToProtoValues(const Tensor& tensor);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_CONVERT_H_
