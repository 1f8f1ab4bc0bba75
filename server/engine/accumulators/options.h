// The flags of a server's accumulators. docs/accumulators.md says what each is for.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_OPTIONS_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_OPTIONS_H_

#include <cstdint>
#include <string>

#include "server/engine/limits.h"

namespace tensorreduce::accumulators {

struct Options {
  // Empty keeps accumulators in memory alone.
  std::string state_dir;
  // Nobody asked for this folder, so it is opened at first need, and a server that can't have it
  // refuses only the calls on accumulators. It is empty if the user has no home.
  bool state_dir_is_default = false;
  // The folder won't outlast the host, so the files of contributions are not synced.
  bool temporary_state = false;
  int staging_slots = 8;
  int64_t max_bytes = DefaultAccumulatorBytes();
  // Of those files. 0 stands for half of the disk.
  int64_t max_kept_bytes = 0;
  // In one generation.
  int64_t max_contributions = 1'000'000;

  bool durable() const { return state_dir_is_default || !state_dir.empty(); }
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_OPTIONS_H_
