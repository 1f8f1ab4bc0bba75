// Fuzzes the .npy reader.

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensor/io/fuzz/checks.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds = {SampleFile("npy")};
  for (const std::string dict : {
           "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
           R"({"shape": (12L,), "fortran_order": False, "descr": "|b1"})",
           "{'descr': '<f2', 'fortran_order': True, 'shape': (1, 2, 3)}",
           "{'descr': '<f8', 'fortran_order': True, 'shape': (0, 4611686018427387904, 4)}",
           "{'descr': '|O', 'fortran_order': False, 'shape': ()}",
           "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (3,)}",
       }) {
    const std::string version_and_length = {2, 0, static_cast<char>(dict.size()), 0, 0, 0};
    seeds.push_back(absl::StrCat("\x93NUMPY", version_and_length, dict, "twelve bytes"));
  }
  return seeds;
}

void FuzzOne(std::string_view input) {
  CheckLocations(input, ReadAndCheck(input, {.format = "npy"}));
}

}  // namespace tensorreduce
