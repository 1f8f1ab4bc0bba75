// A generation, which a reader may keep after the accumulator has let go of it.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ROUND_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ROUND_H_

#include <string>
#include <utility>

#include "server/engine/accumulators/accumulator.h"

namespace tensorreduce::accumulators {

struct Accumulator::Round {
  Round(Generation contents, Quota& quota) : generation(std::move(contents)), share(quota) {
    share.Force(generation.bytes);
  }

  bool closed() const { return !next_token.empty(); }

  Generation generation;
  std::string next_token;
  Quota::Share share;
  // Guards the members' data. Taken before the accumulator's `mutex_`; a change holds both.
  mutable absl::Mutex data_mutex;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ROUND_H_
