// The element types of a tensor, listed once.
//
//   VisitDType(dtype, [&]<typename T>(TypeTag<T>) { return Sum(static_cast<const T*>(data)); });

#ifndef TENSORREDUCE_TENSOR_DTYPE_H_
#define TENSORREDUCE_TENSOR_DTYPE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "tensor/elements.h"

// X(enumerator, number on the wire and in states, element type, NumPy's name)
#define TR_FOR_EACH_DTYPE(X)                          \
  X(kBool, 1, Bool, "bool")                           \
  X(kInt8, 2, int8_t, "int8")                         \
  X(kInt16, 3, int16_t, "int16")                      \
  X(kInt32, 4, int32_t, "int32")                      \
  X(kInt64, 5, int64_t, "int64")                      \
  X(kUint8, 6, uint8_t, "uint8")                      \
  X(kUint16, 7, uint16_t, "uint16")                   \
  X(kUint32, 8, uint32_t, "uint32")                   \
  X(kUint64, 9, uint64_t, "uint64")                   \
  X(kFloat16, 10, Float16, "float16")                 \
  X(kBFloat16, 11, BFloat16, "bfloat16")              \
  X(kFloat32, 12, float, "float32")                   \
  X(kFloat64, 13, double, "float64")                  \
  X(kFloat8E4M3FN, 14, Float8E4M3FN, "float8_e4m3fn") \
  X(kFloat8E5M2, 15, Float8E5M2, "float8_e5m2")

namespace tensorreduce {

enum class DType : uint8_t {
#define TR_X(enumerator, number, T, name) enumerator = (number),
  TR_FOR_EACH_DTYPE(TR_X)
#undef TR_X
};

inline constexpr std::array kAllDTypes = {
#define TR_X(enumerator, number, T, name) DType::enumerator,
    TR_FOR_EACH_DTYPE(TR_X)
#undef TR_X
};

template <typename T>
struct TypeTag {};

// Calls `visit(TypeTag<T>{})` with the element type of `dtype`.
template <typename Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  switch (dtype) {
#define TR_X(enumerator, number, T, name) \
  case DType::enumerator:                 \
    return visit(TypeTag<T>{});
    TR_FOR_EACH_DTYPE(TR_X)
#undef TR_X
  }
  __builtin_unreachable();
}

constexpr std::string_view Name(DType dtype) {
  switch (dtype) {
#define TR_X(enumerator, number, T, name) \
  case DType::enumerator:                 \
    return name;
    TR_FOR_EACH_DTYPE(TR_X)
#undef TR_X
  }
  __builtin_unreachable();
}

constexpr int SizeOf(DType dtype) {
  return VisitDType(dtype, []<typename T>(TypeTag<T>) { return static_cast<int>(sizeof(T)); });
}
constexpr bool IsFloat(DType dtype) {
  return VisitDType(dtype, []<typename T>(TypeTag<T>) { return kIsFloat<T>; });
}
constexpr bool IsSignedInteger(DType dtype) {
  return !IsFloat(dtype) &&
         VisitDType(dtype, []<typename T>(TypeTag<T>) { return std::is_signed_v<T>; });
}
// Not bool.
constexpr bool IsUnsignedInteger(DType dtype) {
  return VisitDType(dtype, []<typename T>(TypeTag<T>) { return std::is_unsigned_v<T>; });
}

constexpr std::optional<DType> DTypeFromNumber(int number) {
  for (const DType dtype : kAllDTypes) {
    if (static_cast<int>(dtype) == number) return dtype;
  }
  return std::nullopt;
}

constexpr std::optional<DType> DTypeFromName(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_DTYPE_H_
