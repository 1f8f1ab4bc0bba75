// Builds the state of a top-k, a histogram or a sketch in host memory, from any boxes of its input.

#ifndef TENSORREDUCE_KERNELS_JOBS_ORDER_STATES_H_
#define TENSORREDUCE_KERNELS_JOBS_ORDER_STATES_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/order/task.h"
#include "kernels/state/order_cells.h"
#include "kernels/state/sketch_cell.h"

namespace tensorreduce {

class OrderStates {
 public:
  // What a box's outputs bring to the host at a time, unless one alone brings more.
  static constexpr int64_t kBatchBytes = 16 << 20;

  explicit OrderStates(ReduceJob job);

  // `box` is not empty, starts at `origin` of the job's input, and lies in `buffer`.
  absl::Status Add(Lease& lease, const View& box, const Extents& origin, const std::byte* buffer);
  // The same for a top-k or a sketch, from the host's copy of a dense box of WideDType and its
  // groups, as Lease::Form wrote them.
  void AddSingly(const View& box, const Extents& origin, const uint64_t* elements,
                 const int32_t* groups);
  // Once every element has been added.
  absl::StatusOr<Outcome> Finish() &&;

 private:
  void Start(const Layout& layout);
  void AddToSketch(SketchCell& cell, int code, int64_t count) const;
  // These have a task for a batch of outputs, whose layout's steps number them in the whole.
  absl::Status AddTop(Lease& lease, OrderTask task, const std::byte* buffer);
  absl::Status AddCounts(Lease& lease, OrderTask task, const std::byte* buffer);
  absl::Status AddElements(Lease& lease, const OrderTask& task, const std::byte* buffer);
  // That of output i of such a layout.
  OrderCells CellOf(const Layout& layout, int64_t i) const;

  ReduceJob job_;
  int64_t count_;
  ReduceJob::Raw raw_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_ORDER_STATES_H_
