// What must hold of any file, whatever its bytes.

#ifndef TENSORREDUCE_TENSOR_IO_FUZZ_CHECKS_H_
#define TENSORREDUCE_TENSOR_IO_FUZZ_CHECKS_H_

#include <string>
#include <string_view>
#include <vector>

#include "tensor/io/member.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

// Reads `bytes`, and gives the tensors that load. Checks that every message is safe to print, that
// each view lies in its buffer, and that writing the tensors as options.format and reading them
// again changes nothing.
std::vector<NamedTensor> ReadAndCheck(std::string_view bytes, ReadOptions options);

// Checks that the header alone shows where the elements of `tensors` lie.
void CheckLocations(std::string_view bytes, const std::vector<NamedTensor>& tensors);

// A seed: small tensors of several dtypes, as far as `format` holds them.
std::string SampleFile(std::string_view format);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_FUZZ_CHECKS_H_
