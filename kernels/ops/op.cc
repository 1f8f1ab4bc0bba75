#include "kernels/ops/op.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tensorreduce {
namespace {

constexpr std::array kOps = {
#define TR_X(enumerator, number, name, scan, Family, result, empty, traits) \
  OpInfo{Op::enumerator, name, scan, ResultRule::result, EmptyRule::empty, traits},
    TR_FOR_EACH_OP(TR_X) TR_FOR_EACH_ORDER_OP(TR_X)
#undef TR_X
};

constexpr std::array<std::string_view, 9> kFunctionNames = {
    "none", "abs", "square", "sqrt", "rsqrt", "exp", "log", "reciprocal", "sigmoid"};

std::optional<Op> Find(const auto& matches) {
  const auto found = std::ranges::find_if(kOps, matches);
  return found == kOps.end() ? std::nullopt : std::optional(found->op);
}

}  // namespace

const OpInfo& InfoOf(Op op) { return *std::ranges::find(kOps, op, &OpInfo::op); }

bool OpHas(int number, OpTrait trait) {
  const std::optional<Op> op = OpFromNumber(number);
  return op && InfoOf(*op).Has(trait);
}

std::string_view Name(Op op) { return InfoOf(op).name; }
std::string_view Name(Function function) { return kFunctionNames[static_cast<int>(function)]; }

std::optional<Op> OpFromNumber(int number) {
  return Find([&](const OpInfo& info) { return static_cast<int>(info.op) == number; });
}

std::optional<Op> OpFromName(std::string_view name) {
  return Find([&](const OpInfo& info) { return info.name == name; });
}

std::optional<Op> OpFromScanName(std::string_view name) {
  return Find([&](const OpInfo& info) { return !name.empty() && info.scan == name; });
}

std::optional<Function> FunctionFromNumber(int number) {
  if (number < 0 || std::cmp_greater_equal(number, kFunctionNames.size())) return std::nullopt;
  return static_cast<Function>(number);
}

}  // namespace tensorreduce
