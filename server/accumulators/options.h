// The flags of a server's accumulators. docs/accumulators.md says what each is for.

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_OPTIONS_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_OPTIONS_H_

#include <cstdint>
#include <string>

#include "server/host_memory.h"

namespace tensorreduce::accumulators {

struct Options {
  // Empty keeps accumulators in memory alone.
  std::string state_dir;
  int staging_slots = 8;
  int64_t max_bytes = HostMemoryBytes() / 4;
  // In one generation.
  int64_t max_contributions = 1'000'000;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_OPTIONS_H_
