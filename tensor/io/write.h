// Encodes tensors in the format that a path's extension names. docs/files.md describes them.
//
//   TR_ASSIGN_OR_RETURN(const absl::Cord bytes, EncodeTensors(OutputFormat(path), {{"std", std}}));

#ifndef TENSORREDUCE_TENSOR_IO_WRITE_H_
#define TENSORREDUCE_TENSOR_IO_WRITE_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "tensor/io/member.h"

namespace tensorreduce {

// "npy", "npz", "safetensors", "csv", "tsv" and "json".
std::vector<std::string_view> WritableFormats();

// By the extension, in either case; "npy" for any other.
std::string_view OutputFormat(std::string_view path);

// Whether a file of `format` holds `count` tensors: .npy, CSV and TSV hold exactly one. To refuse
// before the work, not after.
absl::Status CheckTensorCount(std::string_view format, size_t count);

// Takes any views. Names must be distinct. An empty name is "output" where the format needs one,
// and in JSON gives the form of json.h. The result shares dense tensors' bytes where it can.
absl::StatusOr<absl::Cord> EncodeTensors(std::string_view format,
                                         absl::Span<const NamedTensor> tensors);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_WRITE_H_
