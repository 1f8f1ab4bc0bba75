// Runs a fuzz target under libFuzzer. tools/fuzz links this in place of replay.cc.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include "tools/fuzzing/fuzz.h"

// Writes the seeds into the corpus, before libFuzzer reads it.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* const corpus = std::getenv("TENSORREDUCE_FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  int count = 0;
  for (const std::string& seed : tensorreduce::FuzzSeeds()) {
    std::ofstream(corpus + ("/seed-" + std::to_string(count++)), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorreduce::FuzzOne({reinterpret_cast<const char*>(data), size});
  return 0;
}
