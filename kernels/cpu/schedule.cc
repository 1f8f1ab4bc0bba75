#include "kernels/cpu/schedule.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>

#include "kernels/cpu/kernel.h"
#include "kernels/cpu/recount.h"
#include "kernels/ops/families.h"
#include "kernels/ops/op_info.h"
#include "kernels/ops/recount.h"

namespace tensorreduce::cpu {
namespace {

// Room for the partials of one task.
struct alignas(64) Partials {
  std::array<std::byte, kCpuTaskOutputs * kMaxPartialBytes> bytes;
};

// The outputs in groups of up to `width` positions of kept[0], and the run in pieces.
class Grid {
 public:
  struct Task {
    Block block;
    // Where the first output goes, and its number in the order of the layout.
    int64_t output;
    int64_t ordinal;
  };

  Grid(const Layout& layout, const std::byte* input, int64_t width, int64_t piece_length)
      : layout_(layout),
        input_(input),
        width_(width),
        piece_length_(piece_length),
        across_(CeilDiv(layout.kept[0].size, width)),
        groups_(across_ * SizeOf(layout.kept, 1)) {}

  int64_t groups() const { return groups_; }

  Task At(int64_t group, int64_t piece) const {
    const Dim& kept = layout_.kept[0];
    const Place outer = Locate(layout_.kept, group / across_, 1);
    const int64_t first = group % across_ * width_;
    Block block =
        Block{input_, layout_.offset + outer.offset, layout_.index_offset, kept, layout_.reduced[0]}
            .Part(first, std::min(width_, kept.size - first), piece * piece_length_);
    block.run.size = std::min(block.run.size, piece_length_);
    return {block, layout_.output_offset + outer.step + first * kept.step,
            group / across_ * kept.size + first};
  }

 private:
  const Layout& layout_;
  const std::byte* input_;
  int64_t width_;
  int64_t piece_length_;
  int64_t across_;
  int64_t groups_;
};

struct Runner {
  Runner(const ReducerSpec& spec, ThreadPool& pool, const Joining* joining = nullptr)
      : kernel(
            VisitKernels(spec, [&]<typename Ops>(TypeTag<Ops>) { return MakeKernel<Ops>(spec); })),
        partial_bytes(InfoOf(spec).partial_bytes),
        pool(pool),
        joining(joining) {}

  // Calls `work(task number, partials)` for each task.
  template <typename Work>
  bool ForEachTask(int64_t tasks, const Work& work) const {
    return pool.ForEachRange(tasks, [&](int64_t begin, int64_t end) {
      Partials partials;
      for (int64_t task = begin; task < end; ++task) work(task, partials.bytes.data());
    });
  }

  bool RunPass(const Pass& pass, bool of_partials, const std::byte* input, std::byte* output,
               Sink sink) const {
    const Grid grid(pass.layout, input, std::get<CpuShape>(pass.shape).outputs,
                    pass.split.run_length);
    const int64_t segments = SizeOf(pass.layout.reduced, 1);
    const int64_t per_group = CeilDiv(segments, pass.split.segments);
    const int64_t outputs = SizeOf(pass.layout.kept);
    // Neighbouring tasks read neighbouring memory.
    const bool groups_first = pass.layout.kept[0].stride < pass.layout.reduced[0].stride;
    const int64_t splits = pass.split.count();
    const auto fold = of_partials ? &Kernel::Merge : &Kernel::Fold;
    const bool whole = !of_partials && sink != Sink::kPartials && segments == 1;
    return ForEachTask(grid.groups() * splits, [&](int64_t number, std::byte* partials) {
      const int64_t split = groups_first ? number / grid.groups() : number % splits;
      const auto [block, at, ordinal] =
          grid.At(groups_first ? number % grid.groups() : number / splits, split % pass.split.runs);
      if (whole && kernel->Reduce(block, *joining, sink == Sink::kJoined, at)) return;
      kernel->Reset(partials, block.outputs.size);
      const int64_t first = split / pass.split.runs * per_group;
      for (int64_t s = first; s < std::min(first + per_group, segments); ++s) {
        const Place segment = Locate(pass.layout.reduced, s, 1);
        (*kernel.*fold)({input, block.offset + segment.offset, block.index + segment.step,
                         block.outputs, block.run},
                        partials);
      }
      if (sink == Sink::kResults)
        return kernel->Finish(partials, block.outputs, output, at, joining->doubts);
      if (sink == Sink::kJoined) return kernel->Join(partials, block.outputs, *joining, at);
      StorePartials(partials, block.outputs, output + (at + split * outputs) * partial_bytes);
    });
  }

  void StorePartials(const std::byte* partials, Dim outputs, std::byte* to) const {
    const int64_t together = outputs.step == 1 ? outputs.size : 1;
    for (int64_t i = 0; i < outputs.size; i += together) {
      std::memcpy(to + i * outputs.step * partial_bytes, partials + i * partial_bytes,
                  together * partial_bytes);
    }
  }

  std::unique_ptr<Kernel> kernel;
  int64_t partial_bytes;
  ThreadPool& pool;
  const Joining* joining;
};

bool RunPasses(const Plan& plan, const std::byte* input, const Joining& joining, std::byte* scratch,
               ThreadPool& pool) {
  const Runner runner(plan.spec, pool, &joining);
  std::byte* const output = joining.results;
  if (!plan.merge) return runner.RunPass(plan.first, plan.of_partials, input, output, plan.sink);
  return runner.RunPass(plan.first, /*of_partials=*/false, input, scratch, Sink::kPartials) &&
         runner.RunPass(*plan.merge, /*of_partials=*/true, scratch, output, plan.sink);
}

}  // namespace

bool Run(const Plan& plan, const std::byte* input, std::byte* output, const Joining* given,
         std::byte* scratch, ThreadPool& pool) {
  Joining joining = given != nullptr ? *given : PlainJoining(plan.spec, output);
  const bool recounts = plan.recount && joining.cells == nullptr;
  if (recounts)
    joining.doubts = {reinterpret_cast<int64_t*>(scratch + plan.recount->doubts_at),
                      plan.recount->max_doubts};
  if (joining.doubts.list != nullptr) joining.doubts.list[0] = 0;
  return RunPasses(plan, input, joining, scratch, pool) &&
         (!recounts || FinishDoubts(plan.spec, *plan.recount, input, joining, pool));
}

bool Run(const ScanPlan& plan, const std::byte* input, std::byte* output, ScanCarry carry,
         std::byte* scratch, ThreadPool& pool) {
  if (carry.overflowed != nullptr) *carry.overflowed = 0;
  const Runner runner(plan.spec, pool);
  const Kernel& kernel = *runner.kernel;
  const Grid grid(plan.layout, input, plan.cpu.sequences, plan.cpu.chunk_length);
  const int64_t chunks = CeilDiv(plan.layout.reduced[0].size, plan.cpu.chunk_length);
  const int64_t sequences = SizeOf(plan.layout.kept);
  // The total of each sequence up to the end of `chunk`.
  const auto totals = [&](int64_t chunk, int64_t ordinal = 0) {
    return scratch + (chunk * sequences + ordinal) * runner.partial_bytes;
  };
  const auto before = [&](int64_t chunk) { return chunk == 0 ? carry.in : totals(chunk - 1); };

  if (chunks > 1) {
    const auto total_chunk = [&](int64_t number, std::byte* partials) {
      const int64_t chunk = number / grid.groups();
      const Grid::Task task = grid.At(number % grid.groups(), chunk);
      kernel.Reset(partials, task.block.outputs.size);
      kernel.Fold(task.block, partials);
      runner.StorePartials(partials, {task.block.outputs.size, 1, 1}, totals(chunk, task.ordinal));
    };
    if (!runner.ForEachTask(grid.groups() * (chunks - 1), total_chunk)) return false;
    for (int64_t chunk = 0; chunk < chunks - 1; ++chunk) {
      if (before(chunk) != nullptr)
        kernel.Merge({before(chunk), 0, 0, {sequences, 1, 1}, {}}, totals(chunk));
    }
  }
  return runner.ForEachTask(grid.groups() * chunks, [&](int64_t number, std::byte* partials) {
    const int64_t chunk = number / grid.groups();
    auto [block, at, ordinal] = grid.At(number % grid.groups(), chunk);
    const int64_t first = ordinal * runner.partial_bytes;
    const int64_t bytes = block.outputs.size * runner.partial_bytes;
    const bool starts = before(chunk) == nullptr;
    if (starts) {
      kernel.Reset(partials, block.outputs.size);
    } else {
      std::memcpy(partials, before(chunk) + first, bytes);
    }
    block.index += at;
    if (!kernel.Scan(block, plan.exclusive, starts, partials, output) &&
        carry.overflowed != nullptr)
      std::atomic_ref(*carry.overflowed) = 1;
    if (carry.out != nullptr && chunk == chunks - 1)
      std::memcpy(carry.out + first, partials, bytes);
  });
}

}  // namespace tensorreduce::cpu
