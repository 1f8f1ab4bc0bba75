// The release that the server and the clients belong to.

#ifndef TENSORREDUCE_PROTO_VERSION_H_
#define TENSORREDUCE_PROTO_VERSION_H_

#include <string_view>

namespace tensorreduce {

inline constexpr std::string_view kVersion = "0.2.0";

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_VERSION_H_
