#include "tensor/io/json.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensor/io/elements.h"
#include "tensor/scalar.h"

namespace tensorreduce {
namespace {

void WriteValues(const View& view, std::string_view buffer, int dim, int64_t offset,
                 std::ostream& out) {
  if (dim == view.rank()) {
    out << JsonNumber(view.dtype(),
                      Scalar::Load(view.dtype(), &buffer[offset * SizeOf(view.dtype())]));
    return;
  }
  out << '[';
  for (int64_t i = 0; i < view.shape()[dim] && out; ++i) {
    if (i > 0) out << ", ";
    WriteValues(view, buffer, dim + 1, offset + i * view.strides()[dim], out);
  }
  out << ']';
}

}  // namespace

std::string JsonNumber(DType dtype, const Scalar& value) {
  if (dtype == DType::kBool) return value.integer() != 0 ? "true" : "false";
  if (value.is_nan()) return R"("NaN")";
  if (std::isinf(value.ToDouble()))
    return value.ToDouble() < 0 ? R"("-Infinity")" : R"("Infinity")";
  return ExactText(value);
}

void WriteJson(const Tensor& tensor, std::ostream& out) {
  const View& view = tensor.view;
  out << absl::StreamFormat(R"({"dtype": "%s", "shape": [%s], "values": )", Name(view.dtype()),
                            absl::StrJoin(view.shape(), ", "));
  absl::Cord data = tensor.data;
  WriteValues(view, data.Flatten(), 0, view.offset(), out);
  out << "}\n";
}

}  // namespace tensorreduce
