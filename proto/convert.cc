#include "proto/convert.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/schema.h"
#include "tensor/scalar.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Beyond this, a double may be the rounding of another integer than the one that was meant.
constexpr int64_t kMaxExactInteger = int64_t{1} << 53;

// The shortest text that reads back as `value`.
std::string ToText(double value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

absl::StatusOr<absl::Cord> EncodeValues(absl::Span<const double> values, DType dtype,
                                        std::string_view field) {
  const size_t size = SizeOf(dtype);
  std::string bytes(values.size() * size, '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    if (!Scalar::Float(values[i]).Store(dtype, &bytes[i * size])) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s.values[%d] is %s, which %s can't hold; change the dtype, or send the bytes as `data`",
          field, i, ToText(values[i]), Name(dtype)));
    }
    if (!IsFloat(dtype) && std::fabs(values[i]) > kMaxExactInteger) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s.values[%d] is %s; `values` is exact only up to 2^53, so send the bytes as `data`",
          field, i, ToText(values[i])));
    }
  }
  return absl::Cord(std::move(bytes));
}

bool IsRowMajorFromStart(const View& view) {
  const Extents row_major = RowMajorStrides(view.shape());
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape()[d] > 1 && view.strides()[d] != row_major[d]) return false;
  }
  return view.offset() == 0;
}

v1::Tensor DTypeAndShape(const View& view) {
  v1::Tensor message;
  message.set_dtype(ToProto(view.dtype()));
  message.mutable_shape()->Assign(view.shape().begin(), view.shape().end());
  return message;
}

}  // namespace

absl::StatusOr<DType> FromProto(v1::DataType dtype, std::string_view field) {
  if (const std::optional<DType> known = DTypeFromNumber(dtype)) return *known;
  return InvalidEnumError(field, *v1::DataType_descriptor(), dtype);
}

absl::StatusOr<Tensor> FromProto(const v1::Tensor& message, std::string_view field) {
  TR_ASSIGN_OR_RETURN(const DType dtype, FromProto(message.dtype(), absl::StrCat(field, ".dtype")));
  absl::Cord data;
  if (!message.has_data()) {
    TR_ASSIGN_OR_RETURN(data, EncodeValues(message.values(), dtype, field));
  } else if (message.values().empty()) {
    data = message.data();
  } else {
    return absl::InvalidArgumentError(
        absl::StrCat(field, " has both `values` and `data`; give one of them"));
  }
  TR_ASSIGN_OR_RETURN(View view, ViewFromProto(message, static_cast<int64_t>(data.size()), field));
  return Tensor{std::move(view), std::move(data)};
}

absl::StatusOr<View> ViewFromProto(const v1::Tensor& message, int64_t buffer_bytes,
                                   std::string_view field) {
  TR_ASSIGN_OR_RETURN(const DType dtype, FromProto(message.dtype(), absl::StrCat(field, ".dtype")));
  absl::Span<const int64_t> strides = message.strides();
  // A scalar has no other way to say that it means only the first element of a buffer.
  if (message.shape().empty() && strides.size() == 1 && strides[0] == 0) {
    strides = {};
    if (message.offset() == 0) buffer_bytes = std::min<int64_t>(buffer_bytes, SizeOf(dtype));
  }
  absl::StatusOr<View> view =
      View::Create(dtype, message.shape(), strides, message.offset(), buffer_bytes);
  if (view.ok()) return view;
  return absl::Status(view.status().code(), absl::StrCat(field, ".", view.status().message()));
}

v1::DataType ToProto(DType dtype) { return static_cast<v1::DataType>(dtype); }

v1::Tensor ViewToProto(const View& view, int64_t buffer_bytes) {
  v1::Tensor message = DTypeAndShape(view);
  if (IsRowMajorFromStart(view) && view.size() * SizeOf(view.dtype()) == buffer_bytes)
    return message;
  message.mutable_strides()->Assign(view.strides().begin(), view.strides().end());
  if (view.rank() == 0 && view.offset() == 0) message.add_strides(0);
  message.set_offset(view.offset());
  return message;
}

v1::Tensor ToProto(const Tensor& tensor) {
  const View& view = tensor.view;
  absl::Cord data = tensor.data;
  if (IsRowMajorFromStart(view)) data = data.Subcord(0, view.size() * SizeOf(view.dtype()));
  v1::Tensor message = ViewToProto(view, static_cast<int64_t>(data.size()));
  message.set_data(data);
  return message;
}

absl::StatusOr<v1::Tensor> ToProtoValues(const Tensor& tensor) {
  const DType dtype = tensor.view.dtype();
  const int64_t size = SizeOf(dtype);
  absl::Cord data = tensor.data;
  const char* bytes = data.Flatten().data();

  v1::Tensor message = DTypeAndShape(tensor.view);
  std::optional<Int128> inexact;
  tensor.view.ForEachOffset([&](int64_t offset) {
    const Scalar x = Scalar::Load(dtype, bytes + offset * size);
    if (!x.is_float() && (x.integer() > kMaxExactInteger || x.integer() < -kMaxExactInteger)) {
      inexact = x.integer();
    }
    message.add_values(x.ToDouble());
  });
  if (inexact) {
    return absl::OutOfRangeError(absl::StrFormat(
        "the result holds %d; `values` is exact only up to 2^53, so send the input as `data`",
        absl::int128(*inexact)));
  }
  return message;
}

}  // namespace tensorreduce
