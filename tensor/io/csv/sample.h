// The first rows of a text, from which its delimiter and header are inferred.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_SAMPLE_H_
#define TENSORREDUCE_TENSOR_IO_CSV_SAMPLE_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tensor/io/csv/rows.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

struct Sample {
  // Up to 256, and fewer if they are long. None is a comment or has nothing in it.
  std::vector<Row> rows;
  // What ended the sample early.
  absl::Status error;
};

Sample TakeSample(RowReader reader);

// The one of tab, ; | and , that leaves the most numbers whole. Failing those a space, and then
// kNoDelimiter.
char InferDelimiter(std::string_view text, const TextOptions& options);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_SAMPLE_H_
