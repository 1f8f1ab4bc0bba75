// How a reduction with operands will run.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_PLAN_H_
#define TENSORREDUCE_KERNELS_OPERANDS_PLAN_H_

#include <cstdint>
#include <vector>

#include "kernels/operands/loader.h"
#include "kernels/operands/walk.h"
#include "kernels/plan/plan.h"

namespace tensorreduce {

// The largest of any folder.
inline constexpr int kMaxFolderBytes = 48;
// The elements of a GPU's pack, and the most of a CPU's strip.
inline constexpr int kPack = 4;
inline constexpr int kStrip = 512;

struct OperandPlan {
  // What a folder's reducer is made from. The loader has done the rest.
  ReducerSpec FolderSpec() const;
  // Its folder uses what rounding takes from a difference.
  bool exact() const { return InfoOf(spec.op).Has(kSums) || InfoOf(spec.op).Has(kCorrected); }
  // An element may be wrong. Sorting finds a wrong label by itself.
  bool MayMisfit() const {
    return loader.bars_weights || loader.needs_whole || walk.grouping == Walk::Groups::kFiltered;
  }

  ReducerSpec spec;
  bool sparse = false;
  int pairs = 1;
  // These lack the input's buffer, and what lies in scratch memory.
  Loader loader;
  Walk walk;
  std::vector<double> edges;

  // Elements are read along the first kept dim, and otherwise along the first reduced one.
  bool across = false;
  // The input and any second operand are floats of one dtype, of 2 or 4 bytes, and the op is a sum
  // or an extreme. A GPU has kernels for that alone.
  bool narrow = false;
  // Those read this many neighbours at a time, by the walk `packed`, which has the chunks.
  int pack = 1;
  Walk packed;
  // On a GPU, the threads that share an output.
  int lanes = 1;

  // Offsets in scratch memory. Labels have two arrays of keys and two of positions.
  int64_t edges_at = 0;
  int64_t misfit_at = 0;
  int64_t starts_at = 0;
  int64_t labels_at = 0;
  int64_t slots_at = 0;
  // For a sum. It has no layout.
  Recounting recount;
  int64_t scratch_bytes = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_PLAN_H_
