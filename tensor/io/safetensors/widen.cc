#include "tensor/io/safetensors/widen.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <utility>

#include "tensor/io/bytes/mapping.h"

namespace tensorreduce {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// A sign, an exponent and a mantissa, with subnormals, and with no infinity.
template <int kExponentBits, int kMantissaBits, int kBias>
double Finite(int element) {
  constexpr int kOne = 1 << kMantissaBits;
  const int exponent = (element >> kMantissaBits) % (1 << kExponentBits);
  const double magnitude = std::ldexp(element % kOne + (exponent > 0 ? kOne : 0),
                                      std::max(exponent, 1) - kBias - kMantissaBits);
  return element >> (kExponentBits + kMantissaBits) != 0 ? -magnitude : magnitude;
}

// The only NaN stands where -0 would.
template <int kExponentBits>
double Fnuz(int element) {
  constexpr int kBias = 1 << (kExponentBits - 1);
  return element == 0x80 ? kNan : Finite<kExponentBits, 7 - kExponentBits, kBias>(element);
}

double PowerOfTwo(int element) { return element == 0xff ? kNan : std::ldexp(1.0, element - 127); }

constexpr WidenedType kTypes[] = {
    {"F8_E8M0", "float8_e8m0fnu", 8, DType::kBFloat16, PowerOfTwo},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", 8, DType::kBFloat16, Fnuz<4>},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", 8, DType::kBFloat16, Fnuz<5>},
    {"F4", "float4_e2m1fn", 4, DType::kFloat8E4M3FN, Finite<2, 1, 1>},
};

// The two bytes that `byte` becomes.
uint16_t WidenByte(const WidenedType& type, int byte) {
  if (type.bits == 8) return BFloat16::FromDouble(type.value(byte)).bits;
  const auto half = [&](int element) { return Float8E4M3FN::FromDouble(type.value(element)).bits; };
  return static_cast<uint16_t>(half(byte & 0xf) | half(byte >> 4) << 8);
}

}  // namespace

const WidenedType* FindWidenedType(std::string_view code) {
  const WidenedType* const found = std::ranges::find(kTypes, code, &WidenedType::code);
  return found == std::end(kTypes) ? nullptr : found;
}

absl::Cord Widen(const WidenedType& type, const absl::Cord& bytes) {
  std::array<uint16_t, 256> table = {};
  for (int byte = 0; byte < std::ssize(table); ++byte) table[byte] = WidenByte(type, byte);
  std::string wide(bytes.size() * sizeof(uint16_t), '\0');
  char* out = wide.data();
  constexpr size_t kPieceBytes = size_t{8} << 20;
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    const absl::Cord piece = Transient(bytes.Subcord(at, kPieceBytes));
    for (const std::string_view chunk : piece.Chunks()) {
      for (const char byte : chunk) {
        std::memcpy(out, &table[static_cast<uint8_t>(byte)], sizeof(uint16_t));
        out += sizeof(uint16_t);
      }
    }
  }
  return absl::Cord(std::move(wide));
}

}  // namespace tensorreduce
