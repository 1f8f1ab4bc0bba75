// Refuses what a message holds and this build's schema does not. Protocol Buffers lets unknown
// fields and enum numbers through, but ignoring a newer option would give a wrong answer.

#ifndef TENSORREDUCE_PROTO_SCHEMA_H_
#define TENSORREDUCE_PROTO_SCHEMA_H_

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace tensorreduce {

// UNIMPLEMENTED, with the path and the field's number, for an unknown field at any depth.
absl::Status CheckKnownFields(const google::protobuf::Message& message);

// The INVALID_ARGUMENT for a `field` of enum `type` that holds an unknown or unspecified `number`.
// It lists the valid values.
absl::Status InvalidEnumError(std::string_view field, const google::protobuf::EnumDescriptor& type,
                              int number);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_SCHEMA_H_
