// A folder's loops, with the types erased.

#ifndef TENSORREDUCE_KERNELS_CPU_OPERANDS_FOLDING_H_
#define TENSORREDUCE_KERNELS_CPU_OPERANDS_FOLDING_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/cpu/operands/strip.h"

namespace tensorreduce::cpu {

// Which partial each element of a strip goes to.
enum class Aim : uint8_t { kOne, kEachItsOwn, kByGroup };

// `partials` lie `pitch` partials apart.
class Folding {
 public:
  virtual ~Folding() = default;

  virtual int partial_bytes() const = 0;
  virtual void Reset(std::byte* partials, int64_t count, int64_t pitch) const = 0;
  virtual void Add(const Taken& taken, int64_t index, std::byte* partial) const = 0;
  virtual void Add(const Strip& strip, Position at, Aim aim, std::byte* partials,
                   int64_t pitch) const = 0;
  virtual void Merge(const std::byte* later, int64_t count, std::byte* partials) const = 0;
  // Output i is at `at.index + i * at.step`, and as a doubt has the number `first + i`.
  virtual void Finish(const std::byte* partials, int64_t count, const Joining& joining, Position at,
                      int64_t first) const = 0;
};

// Defined in folding.cc, which is compiled once for each set of folders.
template <typename Folders>
std::unique_ptr<Folding> MakeFolding(const OperandPlan& plan);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_OPERANDS_FOLDING_H_
