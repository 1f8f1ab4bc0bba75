#include "kernels/ops/op.h"

#include <array>
#include <utility>

namespace tensorreduce {
namespace {

constexpr std::array kOps = {
#define TR_X(enumerator, number, name, ...) std::pair<Op, std::string_view>{Op::enumerator, name},
    TR_FOR_EACH_OP(TR_X)
#undef TR_X
};

constexpr std::array<std::string_view, 9> kFunctionNames = {
    "none", "abs", "square", "sqrt", "rsqrt", "exp", "log", "reciprocal", "sigmoid"};

}  // namespace

std::string_view Name(Op op) {
  for (const auto& [listed, name] : kOps) {
    if (listed == op) return name;
  }
  return "?";
}

std::string_view Name(Function function) { return kFunctionNames[static_cast<int>(function)]; }

std::optional<Op> OpFromNumber(int number) {
  for (const auto& [op, name] : kOps) {
    if (static_cast<int>(op) == number) return op;
  }
  return std::nullopt;
}

std::optional<Op> OpFromName(std::string_view name) {
  for (const auto& [op, listed] : kOps) {
    if (listed == name) return op;
  }
  return std::nullopt;
}

std::optional<Function> FunctionFromNumber(int number) {
  if (number < 0 || std::cmp_greater_equal(number, kFunctionNames.size())) return std::nullopt;
  return static_cast<Function>(number);
}

}  // namespace tensorreduce
