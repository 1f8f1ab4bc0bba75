// Top-k. If a long row is cut into chunks, its k best elements all lie in the k chunks whose own
// best are best. So one reduction reads the row, whatever it holds, and leaves two far smaller
// problems: the best of the chunks, and the best elements of those.

#include <bit>
#include <cmath>

#include "kernels/cuda/order/steps.h"
#include "kernels/cuda/router.h"
#include "kernels/plan/plan.h"

namespace tensorreduce::cuda {
namespace {

// For one block.
constexpr int64_t kMostSelected = 1 << 15;
// Shorter chunks are slow to reduce, so they are only for rows that are too long for a block.
constexpr int64_t kLeastChunk = 16;

// The best element of each chunk, by the kernels of min and max if the row has one stride.
Rows BestOfChunks(Steps& steps, const Rows& rows, int64_t chunk) {
  const int64_t chunks = CeilDiv(rows.count(), chunk);
  if (rows.layout.reduced.size() > 1)
    return Gathered(steps, rows, {.width = chunks, .fold = chunk});

  const Elements& given = rows.elements;
  const ReducerSpec spec = {.op = given.descending && !given.are_keys ? Op::kMax : Op::kMin,
                            .dtype = given.dtype,
                            .pre = given.pre,
                            .skip_nan = given.skip_nan,
                            .widen = given.pre == Function::kSquare};
  Elements elements = given;
  elements.pre = Function::kNone;
  if (!given.are_keys) elements.dtype = elements.key_dtype = spec.mapped_dtype();
  std::byte* const best = steps.TakeKeys(elements, rows.outputs() * chunks).data;

  const Dim run = rows.layout.reduced[0];
  const auto reduce = [&](int64_t first, int64_t count, int64_t size) {
    if (count == 0 || size == 0) return;
    Layout layout = {.offset = rows.layout.offset + first * chunk * run.stride,
                     .output_offset = first,
                     .kept = {{count, chunk * run.stride, 1}},
                     .reduced = {{size, run.stride, 0}}};
    int64_t step = chunks;
    for (const Dim& dim : rows.layout.kept)
      layout.kept.push_back({dim.size, dim.stride, std::exchange(step, step * dim.size)});
    const Plan plan =
        PlanReduction(spec, Normalized(std::move(layout)), Sink::kResults, steps.machine);
    const int64_t used = steps.used();
    auto* const scratch = steps.Take<std::byte>(plan.scratch_bytes);
    steps.Launch([&](cudaStream_t stream) {
      return Enqueue(plan, rows.data, best, nullptr, scratch, stream);
    });
    steps.GiveBack(used);
  };
  reduce(0, run.size / chunk, chunk);
  reduce(run.size / chunk, 1, run.size % chunk);
  return DenseRows(elements, best, rows.outputs(), chunks);
}

// In the order of their numbers, as that decides among chunks that tie.
void AddWinners(Steps& steps, const Rows& rows, const Winners& winners, bool outermost) {
  const int64_t count = rows.count();
  const int k = winners.k;
  // Gathering the chunks weighs more when there are many outputs.
  const double lean = rows.outputs() > steps.machine.multiprocessors ? 1 : 2;
  const int64_t chunk = PowerBelow(std::llround(std::sqrt(lean * static_cast<double>(count) / k)));
  const int64_t used = steps.used();
  if ((outermost && chunk >= kLeastChunk) || (count > kMostSelected && count >= 4 * int64_t{k})) {
    auto* const chunks = steps.Take<int64_t>(rows.outputs() * k);
    const int64_t before_best = steps.used();
    const Rows best = BestOfChunks(steps, rows, chunk);
    AddWinners(steps, best, {steps.TakeKeys(best.elements, rows.outputs() * k), chunks, k, false},
               false);
    steps.GiveBack(before_best);
    const Picking picking = {.width = k * chunk,
                             .chunks = chunks,
                             .log_chunk = std::countr_zero(static_cast<uint64_t>(chunk))};
    AddWinners(steps, Gathered(steps, rows, picking), winners, false);
    steps.Launch([&](cudaStream_t stream) {
      return LaunchRenumber(rows.outputs(), picking, winners, stream);
    });
  } else {
    const Rows contiguous = Contiguous(steps, rows);
    steps.Launch(
        [&](cudaStream_t stream) { return LaunchTop(contiguous, winners, steps.machine, stream); });
  }
  steps.GiveBack(used);
}

}  // namespace

void AddTop(Steps& steps, const Rows& rows, const Top& top, const OrderOutput& output) {
  const auto k = static_cast<int>(top.axis.width);
  const Winners winners = {steps.TakeKeys(rows.elements, rows.outputs() * k),
                           steps.Take<int64_t>(rows.outputs() * k), k,
                           /*sorted=*/rows.count() <= kMostInTournament};
  if (winners.sorted) {
    const Rows contiguous = Contiguous(steps, rows);
    steps.Launch(
        [&](cudaStream_t stream) { return LaunchTournament(contiguous, winners, stream); });
  } else {
    AddWinners(steps, rows, winners, /*outermost=*/true);
  }
  steps.Launch(
      [&](cudaStream_t stream) { return LaunchFinishTop(rows, top, winners, output, stream); });
}

}  // namespace tensorreduce::cuda
