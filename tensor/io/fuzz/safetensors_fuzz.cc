// Fuzzes the readers of .safetensors and of a checkpoint's index.

#include <string>
#include <string_view>
#include <vector>

#include "tensor/io/fuzz/checks.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {

std::vector<std::string> FuzzSeeds() {
  return {
      SampleFile("safetensors"),
      R"({"__metadata__":{"format":"pt"},"a":{"dtype":"F8_E4M3","shape":[4,4],"data_offsets":[0,16]}})",
      R"({"\u001b\ud83d\ude00":{"data_offsets":[8,16],"shape":[],"dtype":"I64","x":[null,-1.5e3,true]},)"
      R"("z":{"dtype":"C64","shape":[1],"data_offsets":[0,8]}})",
      R"({"metadata":{"total_size":8},"weight_map":{"a":"./absent-1","b":"absent-2"}})",
  };
}

void FuzzOne(std::string_view input) {
  std::string file(input);
  // Bare JSON gets its length and some data, which mutation would seldom keep in step with it.
  if (input.starts_with("{\"")) {
    // As standard input, an index is parsed and opens no file.
    ReadAndCheck(input, {.format = "index"});
    std::string length(8, '\0');
    for (size_t i = 0; i < length.size(); ++i) length[i] = static_cast<char>(input.size() >> 8 * i);
    file = length + file + "some sixteen ...";
  }
  CheckLocations(file, ReadAndCheck(file, {.format = "safetensors"}));
}

}  // namespace tensorreduce
