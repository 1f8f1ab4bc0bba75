#include "client/cli/options/names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "kernels/ops/op.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {
namespace {

Names NamesOf(const google::protobuf::EnumDescriptor& type, std::string_view prefix) {
  Names names;
  for (int i = 0; i < type.value_count(); ++i) {
    const google::protobuf::EnumValueDescriptor& value = *type.value(i);
    if (value.number() == 0) continue;  // UNSPECIFIED
    names.push_back(
        {absl::AsciiStrToLower(absl::StripPrefix(value.name(), prefix)), value.number()});
  }
  return names;
}

}  // namespace

Names OpNames() { return NamesOf(*v1::Op_descriptor(), "OP_"); }

Names ScanNames() {
  Names names;
  for (const Op op : kAllOps) {
    if (!InfoOf(op).scan.empty())
      names.push_back({std::string(InfoOf(op).scan), static_cast<int>(op)});
  }
  return names;
}

Names FunctionNames() { return NamesOf(*v1::Function_descriptor(), "FUNCTION_"); }

Names DataTypeNames() { return NamesOf(*v1::DataType_descriptor(), "DATA_TYPE_"); }

std::string JoinNames(const Names& names) {
  return absl::StrJoin(names, ", ",
                       [](std::string* text, const NamedValue& value) { *text += value.name; });
}

absl::StatusOr<int> FindName(const Names& names, std::string_view name) {
  for (const NamedValue& value : names) {
    if (value.name == name) return value.number;
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("\"%s\" is not one of %s", name, JoinNames(names)));
}

std::string NameOf(const Names& names, int number) {
  for (const NamedValue& value : names) {
    if (value.number == number) return value.name;
  }
  return std::to_string(number);
}

}  // namespace tensorreduce::cli
