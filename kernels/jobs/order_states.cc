#include "kernels/jobs/order_states.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/jobs/fetch.h"
#include "kernels/jobs/order_job.h"
#include "kernels/order/batches.h"
#include "kernels/order/sketch.h"
#include "kernels/state/sketch_cell.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

OrderStates::OrderStates(ReduceJob job) : job_(std::move(job)), count_(job_.count()) {}

void OrderStates::Start(const Layout& layout) {
  if (raw_.leftovers) return;
  const StateHeader& header = job_.header();
  raw_ = {HostBytes(header.outputs() * header.cell_bytes(count_)), ToString(job_, layout), 0,
          Leftovers{}};
  ClearOrderCells(header, {raw_.bytes.data(), count_}, header.outputs());
}

void OrderStates::AddToSketch(SketchCell& cell, int code, int64_t count) const {
  // In a formed box, a NaN stands for no element.
  if (code != sketch::kNan || !job_.operands().any()) cell.Add(code, count);
}

void OrderStates::AddSingly(const View& box, const Extents& origin, const uint64_t* elements,
                            const int32_t* groups) {
  const StateHeader& header = job_.header();
  const Layout layout = LayoutOfBox(job_, box, origin);
  Start(layout);
  const int64_t each = header.outputs() / std::max<int64_t>(job_.operands().groups, 1);
  const int bytes = header.cell_bytes(count_);
  const TopRank rank(header);
  const Dim run = layout.reduced[0];
  for (int64_t i = 0, outputs = SizeOf(layout.kept); i < outputs; ++i) {
    const Place output = Locate(layout.kept, i);
    for (int64_t outer = 0, runs = SizeOf(layout.reduced, 1); outer < runs; ++outer) {
      const Place first = Locate(layout.reduced, outer, 1);
      for (int64_t j = 0; j < run.size; ++j) {
        const int64_t at = output.offset + first.offset + j * run.stride;
        if (groups[at] < 0) continue;
        std::byte* const cell =
            raw_.bytes.data() + (groups[at] * each + layout.output_offset + output.step) * bytes;
        if (header.op == Op::kTopK) {
          rank.Insert({elements[at], layout.index_offset + first.step + j * run.step},
                      {reinterpret_cast<TopEntry*>(cell), bytes / sizeof(TopEntry)});
        } else {
          SketchCell(cell, bytes)
              .Add(sketch::CodeOf(Scalar::Load(box.dtype(), &elements[at]).ToDouble()), 1);
        }
      }
    }
  }
}

absl::Status OrderStates::Add(Lease& lease, const View& box, const Extents& origin,
                              const std::byte* buffer) {
  const StateHeader& header = job_.header();
  OrderTask task = TaskFor(job_, box, origin);
  const Layout whole = task.layout;
  Start(whole);
  int64_t each = header.cell_bytes(count_);
  if (header.op == Op::kApproxQuantile) {
    // The host takes the elements themselves, if they are fewer than the buckets.
    const int64_t buckets = sketch::Bins(task.elements).size();
    const int64_t count = SizeOf(whole.reduced);
    if (count > buckets) task = {task.elements, {}, Counting{Buckets{}, buckets}};
    each = std::min(count, buckets) * int64_t{sizeof(int64_t)};
  }
  absl::Status status;
  ForEachBatch(whole, std::max<int64_t>(kBatchBytes / each, 1), [&](const Layout& batch) {
    if (!status.ok()) return;
    task.layout = batch;
    status = std::holds_alternative<Top>(task.what)        ? AddTop(lease, task, buffer)
             : std::holds_alternative<Counting>(task.what) ? AddCounts(lease, task, buffer)
                                                           : AddElements(lease, task, buffer);
  });
  return status;
}

absl::StatusOr<Outcome> OrderStates::Finish() && { return job_.Conclude(std::move(raw_)); }

OrderCells OrderStates::CellOf(const Layout& layout, int64_t i) const {
  const OrderCells all = {raw_.bytes.data(), count_};
  return {all.at(job_.header(), layout.output_offset + Locate(layout.kept, i).step), count_};
}

absl::Status OrderStates::AddTop(Lease& lease, OrderTask task, const std::byte* buffer) {
  const StateHeader& header = job_.header();
  const Layout batch = std::exchange(task.layout, Renumbered(task.layout));
  const int64_t outputs = SizeOf(batch.kept);
  const int64_t k = std::get<Top>(task.what).axis.width;
  task.what = Top{{k, 1}, WideDType(header)};
  TR_ASSIGN_OR_RETURN(const HostBytes found,
                      FetchOrder(lease, task, buffer, outputs * k * 8, outputs * k));
  const auto* const values = reinterpret_cast<const uint64_t*>(found.data());
  const auto* const indices = reinterpret_cast<const int64_t*>(values + outputs * k);
  std::vector<TopEntry> entries(header.order->k, {0, -1});
  for (int64_t i = 0; i < outputs; ++i) {
    for (int64_t place = 0; place < k; ++place) {
      const int64_t index = indices[i * k + place];
      entries[place] = {index < 0 ? 0 : values[i * k + place], index};
    }
    JoinOrderCells(header, CellOf(batch, i), {reinterpret_cast<std::byte*>(entries.data()), 0}, 1,
                   0);
  }
  return absl::OkStatus();
}

absl::Status OrderStates::AddCounts(Lease& lease, OrderTask task, const std::byte* buffer) {
  const StateHeader& header = job_.header();
  const Layout batch = std::exchange(task.layout, Renumbered(task.layout));
  const int64_t outputs = SizeOf(batch.kept);
  auto& counting = std::get<Counting>(task.what);
  counting.fresh = outputs * counting.width;
  TR_ASSIGN_OR_RETURN(const HostBytes found, FetchOrder(lease, task, buffer, counting.fresh * 8));
  const sketch::Bins bins(task.elements);
  for (int64_t i = 0; i < outputs; ++i) {
    std::byte* const counts = found.data() + i * counting.width * 8;
    if (header.op == Op::kHistogram) {
      JoinOrderCells(header, CellOf(batch, i), {counts, 0}, 1, 0);
      continue;
    }
    SketchCell cell(CellOf(batch, i).data, header.cell_bytes(count_));
    for (int bin = 0; bin < bins.size(); ++bin) {
      if (const auto count = LoadAs<int64_t>(counts + int64_t{bin} * 8); count != 0)
        AddToSketch(cell, bins.CodeOfBin(bin), count);
    }
  }
  return absl::OkStatus();
}

absl::Status OrderStates::AddElements(Lease& lease, const OrderTask& task,
                                      const std::byte* buffer) {
  const StateHeader& header = job_.header();
  const Layout& batch = task.layout;
  // The greatest of one element is that element, after `pre`.
  ReducerSpec spec =
      job_.operands().any() ? ReducerSpec{.dtype = task.elements.dtype} : header.SpecFor(1);
  spec.op = Op::kMax;
  Layout copy = {.offset = batch.offset, .kept = batch.reduced};
  copy.kept.insert(copy.kept.end(), batch.kept.begin(), batch.kept.end());
  const Plan plan =
      PlanReduction(spec, Normalized(Renumbered(std::move(copy))), Sink::kResults, lease.machine());
  const int64_t count = SizeOf(batch.reduced);
  const int64_t outputs = SizeOf(batch.kept);
  const DType dtype = spec.mapped_dtype();
  TR_ASSIGN_OR_RETURN(const Fetched fetched,
                      Fetch(lease, outputs * count * SizeOf(dtype),
                            [&](std::byte* to) { return lease.Reduce(plan, buffer, to); }));
  VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
    const T* next = reinterpret_cast<const T*>(fetched.bytes.data());
    for (int64_t i = 0; i < outputs; ++i) {
      SketchCell cell(CellOf(batch, i).data, header.cell_bytes(count_));
      for (const T* const end = next + count; next != end; ++next)
        AddToSketch(cell, sketch::CodeOf(static_cast<double>(ValueOf(*next))), 1);
    }
  });
  return absl::OkStatus();
}

}  // namespace tensorreduce
