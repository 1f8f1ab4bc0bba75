// Answers GetFileInfo. Tensors are found from headers alone, in files that anyone may have written,
// so a call is held to the limits here and reserves memory for all that it parses.

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_FILE_INFO_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_FILE_INFO_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "server/engine/call.h"
#include "server/engine/data/data_root.h"
#include "server/engine/limits.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

// Of one call. Past any of them it is RESOURCE_EXHAUSTED.
struct FileInfoLimits {
  // Of the index and all headers together.
  int64_t header_bytes = 100'000'000;
  int64_t shards = 10'000;
  int64_t tensors = 1'000'000;
  // In the checkpoint's folder.
  int64_t names = 100'000;
};

absl::StatusOr<v1::FileInfo> DescribeFile(const DataRoot& root, const Limits& limits,
                                          const v1::GetFileInfoRequest& request, Call& call,
                                          const FileInfoLimits& most = {});

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_FILE_INFO_H_
