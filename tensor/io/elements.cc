#include "tensor/io/elements.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"

namespace tensorreduce {

absl::Cord PackElements(const Tensor& tensor, DType stored) {
  const View& view = tensor.view;
  const int64_t width = SizeOf(view.dtype());
  if (stored == view.dtype() && view.strides() == View::Dense(stored, view.shape()).strides()) {
    return tensor.data.Subcord(view.offset() * width, view.size() * width);
  }
  absl::Cord data = tensor.data;
  const char* const buffer = data.Flatten().data();
  std::string packed(view.size() * SizeOf(stored), '\0');
  char* out = packed.data();
  view.ForEachOffset([&](int64_t at) {
    if (stored == view.dtype()) {
      out = std::copy_n(buffer + at * width, width, out);
    } else {
      const auto x = static_cast<float>(Scalar::Load(view.dtype(), buffer + at * width).ToDouble());
      std::memcpy(out, &x, sizeof x);
      out += sizeof x;
    }
  });
  return absl::Cord(std::move(packed));
}

std::string ExactText(const Scalar& value) {
  if (!value.is_float()) return absl::StrFormat("%d", absl::int128(value.integer()));
  if (value.is_nan()) return "nan";
  std::array<char, 32> digits = {};
  std::string text(digits.data(),
                   std::to_chars(digits.begin(), digits.end(), value.ToDouble()).ptr);
  // So that a reader which tells integers from floats keeps the type, and the sign of -0.
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

}  // namespace tensorreduce
