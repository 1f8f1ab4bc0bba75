// Why pickles are refused, for the formats that can contain one.

#ifndef TENSORREDUCE_TENSOR_IO_FOREIGN_FORMAT_H_
#define TENSORREDUCE_TENSOR_IO_FOREIGN_FORMAT_H_

#include "absl/status/status.h"

namespace tensorreduce {

absl::Status RefusePickle();

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_FOREIGN_FORMAT_H_
