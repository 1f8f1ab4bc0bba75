// How much of the machine this process may use.

#ifndef TENSORREDUCE_KERNELS_CPU_ALLOWANCE_H_
#define TENSORREDUCE_KERNELS_CPU_ALLOWANCE_H_

#include <cstdint>
#include <string>

namespace tensorreduce::cpu {

struct Allowance {
  int64_t memory_bytes;
  int cores;
};

// The machine's memory and the cores of the affinity mask, within the limits of the process's
// control groups. It is read once.
const Allowance& ProcessAllowance();

// Lowers `allowance` to the limits of the process's groups and of every group above them, in
// version 1 and 2. A CPU quota is rounded up to whole cores. `root` is put before every path.
Allowance WithinControlGroups(Allowance allowance, const std::string& root = "");

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_ALLOWANCE_H_
