// The command line that the benchmark programs share.

#ifndef TENSORREDUCE_BENCH_PROGRAM_H_
#define TENSORREDUCE_BENCH_PROGRAM_H_

#include <functional>
#include <string>
#include <vector>

#include "bench/cases.h"
#include "bench/suite.h"

namespace tensorreduce::bench {

struct Program {
  std::string description;
  // The values of --backend; the first is the default.
  std::vector<std::string> backends;
  Contender contender;
  // Cases that the contender has no form for are left out, and don't count as failures.
  std::function<bool(const Case&)> applies = [](const Case&) { return true; };
};

// The exit code: 0 if every case ran and was right, 1 if any wasn't, and more if none could start.
int Main(const Program& program, int argc, char** argv);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_PROGRAM_H_
