// The first rows of a text, from which its delimiter and header are inferred.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_SAMPLE_H_
#define TENSORREDUCE_TENSOR_IO_CSV_SAMPLE_H_

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tensor/io/csv/rows.h"

namespace tensorreduce {

inline constexpr size_t kSampleRows = 256;

struct Sample {
  // Up to kSampleRows, and fewer if they are long.
  std::vector<Row> rows;
  // What ended the sample early.
  absl::Status error;
};

Sample TakeSample(RowReader reader);

// The one of tab, ; | and , that leaves the most numbers whole. Failing those a space, and then
// kNoDelimiter.
char InferDelimiter(std::string_view text, std::optional<char> decimal);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_SAMPLE_H_
