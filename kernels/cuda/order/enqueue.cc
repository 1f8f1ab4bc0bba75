#include "kernels/cuda/order/enqueue.h"

#include <algorithm>
#include <string_view>
#include <variant>

#include "absl/functional/overload.h"
#include "kernels/cuda/order/steps.h"
#include "kernels/cuda/runtime.h"
#include "kernels/order/batches.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cuda {
namespace {

cudaError_t Count(const Rows& rows, const Counting& counting, uint64_t* table, int64_t* counters,
                  const Machine& machine, cudaStream_t stream) {
  const cudaError_t error =
      counting.fresh == 0 ? cudaSuccess
                          : cudaMemsetAsync(counters, 0, counting.fresh * sizeof(int64_t), stream);
  if (error != cudaSuccess || counting.idle()) return error;
  const auto clamped = [&](Clamped) {
    return LaunchClampedSum(rows, {reinterpret_cast<std::byte*>(table)}, counters, machine, stream);
  };
  const auto binned = [&](const auto& what) {
    return LaunchBins(rows, what, {counting.width, table, counters}, machine, stream);
  };
  return std::visit(absl::Overload(clamped, binned), counting.what);
}

// The table is the first thing that it takes.
void AddTask(Steps& steps, const OrderTask& task, const std::byte* input, const OrderOutput& output,
             int64_t batch) {
  auto* const table = steps.Take<uint64_t>(std::ssize(task.table));
  if (const auto* const counting = std::get_if<Counting>(&task.what)) {
    return steps.Launch([&](cudaStream_t stream) {
      return Count({task.elements, input, task.layout}, *counting, table,
                   reinterpret_cast<int64_t*>(output.results), steps.machine, stream);
    });
  }
  const int64_t used = steps.used();
  ForEachBatch(task.layout, batch, [&](const Layout& layout) {
    const Rows rows = {task.elements, input, layout};
    if (const auto* const top = std::get_if<Top>(&task.what)) {
      AddTop(steps, rows, *top, output);
    } else {
      Selection selection = std::get<Selection>(task.what);
      selection.ranking.table = table;
      AddSelection(steps, rows, selection, output.results);
    }
    steps.GiveBack(used);
  });
}

struct Batching {
  int64_t outputs;
  int64_t scratch_bytes;
};

// About the largest batches whose scratch memory is within the limit.
Batching Batches(const OrderTask& task, const Machine& machine) {
  const int64_t outputs = SizeOf(task.layout.kept);
  const int64_t limit =
      OrderScratchBytes(outputs * SizeOf(task.layout.reduced), task.elements.dtype);
  for (int64_t batch = std::min<int64_t>(outputs, 1 << 26);;) {
    Steps trial(machine);
    AddTask(trial, task, nullptr, {}, batch);
    if (trial.most() <= limit || batch == 1 || std::holds_alternative<Counting>(task.what))
      return {batch, trial.most()};
    const double share = static_cast<double>(limit) / static_cast<double>(trial.most());
    batch = std::max<int64_t>(static_cast<int64_t>(static_cast<double>(batch) * share * 0.95), 1);
  }
}

}  // namespace

absl::Status Enqueue(const OrderTask& task, const std::byte* input, const OrderOutput& output,
                     Lease& lease, Scratch& memory, cudaStream_t stream) {
  const Batching batching = Batches(task, lease.machine());
  std::byte* scratch = nullptr;
  if (batching.scratch_bytes > 0) {
    TR_ASSIGN_OR_RETURN(scratch, memory.Reserve(batching.scratch_bytes));
  }
  if (!task.table.empty()) {
    const std::string_view table(reinterpret_cast<const char*>(task.table.data()),
                                 task.table.size() * sizeof(uint64_t));
    TR_RETURN_IF_ERROR(lease.Upload(absl::MakeCordFromExternal(table, [] {}), scratch));
  }
  Steps steps(lease.machine(), scratch, stream);
  AddTask(steps, task, input, output, batching.outputs);
  return ToStatus(steps.error(), "launching an order statistic");
}

int64_t ScratchBytes(const OrderTask& task, const Machine& machine) {
  return Batches(task, machine).scratch_bytes;
}

}  // namespace tensorreduce::cuda
