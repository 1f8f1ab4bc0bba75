// One thread's work on a plan with operands: folds stretches of elements into partials.

#ifndef TENSORREDUCE_KERNELS_CPU_OPERANDS_WORKER_H_
#define TENSORREDUCE_KERNELS_CPU_OPERANDS_WORKER_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/operands/folding.h"

namespace tensorreduce::cpu {

class Worker {
 public:
  // The plan is ready to read.
  Worker(const OperandPlan& plan, const Folding& folding, const Joining& joining);

  // Sets the partials of `width` neighbouring outputs, the first of which is at `output`.
  void Fold(Stretch stretch, const Offsets& output, int width, std::byte* partials);
  // Sets the partial of every segment from a filtered chunk. They lie `pitch` partials apart.
  void FoldGroups(Stretch stretch, const Offsets& output, std::byte* partials, int64_t pitch);
  // Sets the columns of one kept position in the ledger's copy for a chunk.
  void FillLedger(Stretch stretch, const Offsets& output, int64_t* words);

 private:
  // Calls `visit(line, at)`, where the second has the elements' indices.
  void ForEachLine(Stretch stretch, const Offsets& output, int width,
                   absl::FunctionRef<void(const Line&, Position)> visit) const;
  void FoldSingly(const Line& line, Position at, Aim aim, std::byte* partials, int64_t pitch) const;
  // False if some element needs more than vectors do, which leaves the partials spoilt.
  bool FoldSums(Stretch stretch, const Offsets& output, int width, std::byte* partials);
  bool FoldKeys(Stretch stretch, const Offsets& output, int width, std::byte* partials);

  const OperandPlan& plan_;
  const Folding& folding_;
  Misfit* misfit_;
  StripLoops loops_;
  bool exact_;
  Strip strip_;
  SumLanes sums_;
  KeyLanes keys_;
};

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_OPERANDS_WORKER_H_
