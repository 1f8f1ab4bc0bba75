// What a fuzz target defines. docs/fuzzing.md says how to run one.
//
//   std::vector<std::string> FuzzSeeds() { return {"[1:3]", "[::-1]"}; }
//   void FuzzOne(std::string_view input) { Slice(view, input).IgnoreError(); }

#ifndef TENSORREDUCE_TOOLS_FUZZING_FUZZ_H_
#define TENSORREDUCE_TOOLS_FUZZING_FUZZ_H_

#include <string>
#include <string_view>
#include <vector>

namespace tensorreduce {

// Small inputs to start from: one for each feature, and any that once failed.
std::vector<std::string> FuzzSeeds();

// Takes any bytes, and crashes, as by CHECK, if something is wrong.
void FuzzOne(std::string_view input);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TOOLS_FUZZING_FUZZ_H_
