// Reads a checkpoint from local files. Their index is kIndexFormat in the table of formats.

#ifndef TENSORREDUCE_TENSOR_IO_SAFETENSORS_CHECKPOINT_FORMAT_H_
#define TENSORREDUCE_TENSOR_IO_SAFETENSORS_CHECKPOINT_FORMAT_H_

#include <string>

#include "absl/status/statusor.h"
#include "tensor/io/member.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

// Follows symbolic links. Messages leave out the folder's path.
absl::StatusOr<TensorFile> ReadCheckpointFolder(const std::string& folder,
                                                const ReadOptions& options);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SAFETENSORS_CHECKPOINT_FORMAT_H_
