#include "client/json.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensor/scalar.h"

namespace tensorreduce {
namespace {

std::string ToJson(DType dtype, const Scalar& value) {
  if (dtype == DType::kBool) return value.integer() != 0 ? "true" : "false";
  if (!value.is_float()) return absl::StrFormat("%d", absl::int128(value.integer()));
  const double x = value.ToDouble();
  if (std::isnan(x)) return R"("NaN")";
  if (std::isinf(x)) return x < 0 ? R"("-Infinity")" : R"("Infinity")";
  std::array<char, 32> digits = {};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), x).ptr);
  // So that a reader which tells integers from floats keeps the type, and the sign of -0.
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

void WriteValues(const View& view, std::string_view buffer, int dim, int64_t offset,
                 std::ostream& out) {
  if (dim == view.rank()) {
    out << ToJson(view.dtype(), Scalar::Load(view.dtype(), &buffer[offset * SizeOf(view.dtype())]));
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

void WriteJson(const Tensor& tensor, std::ostream& out) {
  const View& view = tensor.view;
  out << absl::StreamFormat(R"({"dtype": "%s", "shape": [%s], "values": )", Name(view.dtype()),
                            absl::StrJoin(view.shape(), ", "));
  absl::Cord data = tensor.data;
  WriteValues(view, data.Flatten(), 0, view.offset(), out);
  out << "}\n";
}

}  // namespace tensorreduce
