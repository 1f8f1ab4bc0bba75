// A state in host memory that inputs keep joining, in place and on many threads.
//
//   Step step{.from = &total, .addends = {&addend}};
//   TR_ASSIGN_OR_RETURN(step.to, total.tally.With(addend, "the input"));
//   TR_RETURN_IF_ERROR(step.Prepare(pool, approve));
//   Take({&step, 1}, pool);
//   Settle(step, total);
//   TR_ASSIGN_OR_RETURN(Outcome outcome, Read(total, {.output = true}, pool));

#ifndef TENSORREDUCE_KERNELS_RUNNING_TOTAL_H_
#define TENSORREDUCE_KERNELS_RUNNING_TOTAL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/running/tally.h"
#include "kernels/runtime/host_bytes.h"
#include "kernels/state/finish.h"
#include "kernels/state/outcome.h"

namespace tensorreduce::running {

// On huge pages, where the system has them. RESOURCE_EXHAUSTED when there is no room.
absl::StatusOr<HostBytes> AllocateLarge(int64_t bytes);

struct Total {
  Tally tally;
  // tally.bytes() of them, row-major.
  HostBytes data;
  // Take changes them in place, as it does the data.
  mutable Spills spills;
};

// Addends that join a total in one pass over its memory.
struct Step {
  // Allocates what Take needs. For sums that takes a trial, which goes on for as long as `approve`
  // says OK to each change in the bytes of the spills. It is called by one thread at a time.
  absl::Status Prepare(cpu::ThreadPool& pool, absl::FunctionRef<absl::Status(int64_t)> approve);
  // Gives the cells that `count` outputs will have after the step, to the bit, and then for sums
  // the terms of their blocks. `first` starts a block. It changes nothing.
  absl::Status Preview(int64_t first, int64_t count, std::string& bytes,
                       cpu::ThreadPool& pool) const;

  const Total* from = nullptr;
  // In the order in which they join.
  std::vector<const Addend*> addends;
  // The tally of `from`, with each of them.
  Tally to;
  // The new data and spills, if there were none or the cells have grown.
  HostBytes fresh;
  Spills fresh_spills;
  // The outputs that a thread takes at a time.
  int64_t block = 0;
  // For Take, which numbers the blocks of all steps together so that small ones share the threads.
  int64_t first_block = 0;
};

// Works out the data of prepared steps, overwriting that of each `from`. Each must
// then be settled before its total is read. Half a step can't be undone, so the process ends if the
// memory for an approved spill can't be had.
void Take(absl::Span<Step> steps, cpu::ThreadPool& pool) noexcept;
// `total` is the `from` of a step that has been taken.
void Settle(Step& step, Total& total);

// All of those steps at once, with no limit on spills. The total's `spill_bytes` stays right.
absl::Status Join(absl::Span<const Addend> addends, Total& total, cpu::ThreadPool& pool);

struct Reading {
  // Round real results to the input's dtype, if whole.h can.
  bool whole = false;
  // Messages number the outputs from this.
  int64_t first_output = 0;
};

// As Finish does, but leaving the total as it is.
absl::StatusOr<Outcome> Read(const Total& total, Wanted wanted, cpu::ThreadPool& pool,
                             Reading reading = {});

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_TOTAL_H_
