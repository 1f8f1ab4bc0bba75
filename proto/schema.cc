#include "proto/schema.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/unknown_field_set.h"

namespace tensorreduce {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;

struct UnknownField {
  // To the message that holds it, such as ".states[1]". Built on the way out, so that a good
  // request pays for no strings.
  std::string path;
  int number;
};

std::optional<UnknownField> FindUnknownField(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return UnknownField{"", unknown.field(0).number()};
  }
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int f = 0; f < type.field_count(); ++f) {
    const FieldDescriptor* field = type.field(f);
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        if (auto found = FindUnknownField(reflection.GetRepeatedMessage(message, field, i))) {
          return UnknownField{absl::StrCat(".", field->name(), "[", i, "]", found->path),
                              found->number};
        }
      }
    } else if (reflection.HasField(message, field)) {
      if (auto found = FindUnknownField(reflection.GetMessage(message, field))) {
        return UnknownField{absl::StrCat(".", field->name(), found->path), found->number};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status CheckKnownFields(const Message& message) {
  const std::optional<UnknownField> found = FindUnknownField(message);
  if (!found) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrFormat(
      "%s%s has field number %d, which this server doesn't know; leave it unset, or use a newer "
      "server",
      message.GetDescriptor()->name(), found->path, found->number));
}

absl::Status InvalidEnumError(std::string_view field, const google::protobuf::EnumDescriptor& type,
                              int number) {
  std::vector<std::string_view> names;
  for (int i = 0; i < type.value_count(); ++i) {
    if (type.value(i)->number() != 0) names.push_back(type.value(i)->name());
  }
  return absl::InvalidArgumentError(absl::StrFormat("%s is %s; it must be one of %s", field,
                                                    number == 0 ? "unset" : absl::StrCat(number),
                                                    absl::StrJoin(names, ", ")));
}

}  // namespace tensorreduce
