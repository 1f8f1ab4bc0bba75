#include "kernels/cpu/schedule.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cpu/folder.h"
#include "kernels/cpu/recount.h"
#include "kernels/ops/recount.h"
#include "kernels/ops/statistics.h"

namespace tensorreduce::cpu {
namespace {

// One reducer's share of a pass.
struct Share {
  const SizedKernel& sized;
  const std::byte* input;
  // For Sink::kPartials.
  std::byte* output;
};

class PassRunner {
 public:
  PassRunner(const Pass& pass, bool of_partials, Sink sink, const Joining& joining)
      : pass_(pass),
        of_partials_(of_partials),
        sink_(sink),
        joining_(joining),
        segments_(SizeOf(pass.layout.reduced, 1)) {}

  // Several shares take each task in turn, and so find its elements in the cache.
  bool Run(const std::vector<Share>& shares, ThreadPool& pool) const {
    const Layout& layout = pass_.layout;
    const Grid grid(layout, std::get<CpuShape>(pass_.shape), pass_.split.run_length);
    const std::byte* const end = EndOf(layout, shares[0].input, shares[0].sized.element_bytes);
    // Neighbouring tasks read neighbouring memory.
    const bool tiles_first = layout.kept[0].stride < layout.reduced[0].stride;
    const int64_t splits = pass_.split.count();
    return pool.ForEachRange(grid.tiles() * splits, [&](int64_t begin, int64_t stop) {
      for (int64_t number = begin; number < stop; ++number) {
        const int64_t split = splits == 1   ? 0
                              : tiles_first ? number / grid.tiles()
                                            : number % splits;
        const int64_t tile = splits == 1   ? number
                             : tiles_first ? number % grid.tiles()
                                           : number / splits;
        for (const Share& share : shares)
          RunTask(share, grid.At(share.input, tile, split % pass_.split.runs), split, end);
      }
    });
  }

 private:
  void RunTask(const Share& share, const Grid::Task& task, int64_t split,
               const std::byte* end) const {
    Folder folder(share.sized, end);
    Partials room;
    std::byte* const partials = room.bytes.data();
    const Tile& whole = task.tile;
    const int64_t each = CeilDiv(segments_, pass_.split.segments);
    const int64_t first = split / pass_.split.runs * each;
    const int64_t last = std::min(first + each, segments_);
    Tile tile = Segments(whole, first, last);
    const bool settled = !of_partials_ && first < last && folder.Settles(tile, partials);
    if (!settled && !of_partials_ && sink_ != Sink::kPartials && tile.segments.size == segments_)
      return folder.Reduce(tile, partials, joining_, sink_, task.output);

    if (!settled) share.sized.kernel->Reset(partials, whole.outputs());
    for (int64_t s = first; !settled && s < last; s += tile.segments.size) {
      tile = Segments(whole, s, last);
      if (of_partials_) {
        for (int64_t i = 0; i < tile.segments.size; ++i)
          share.sized.kernel->Merge(tile.At(0, i), partials);
      } else {
        folder.Fold(tile, partials);
      }
    }
    if (sink_ != Sink::kPartials)
      return folder.Write(whole, partials, 0, whole.outputs(), joining_, sink_, task.output);
    const int64_t bytes = share.sized.partial_bytes;
    CopyPartials(whole.block.outputs.size, whole.groups.size, bytes, partials,
                 {1, whole.block.outputs.size},
                 share.output + (task.output + split * SizeOf(pass_.layout.kept)) * bytes,
                 {whole.block.outputs.step, whole.groups.step});
  }

  // The tile with as many of the segments [first, last) as one dim can describe.
  Tile Segments(Tile tile, int64_t first, int64_t last) const {
    const Dims& reduced = pass_.layout.reduced;
    if (reduced.size() == 1) return tile;
    const Place place = Locate(reduced, first, 1);
    tile.block.offset += place.offset;
    tile.block.index += place.step;
    if (reduced[1].step == tile.block.run.step * tile.block.run.size) {
      tile.segments = reduced[1];
      tile.segments.size = std::min(last - first, reduced[1].size - first % reduced[1].size);
    }
    return tile;
  }

  const Pass& pass_;
  bool of_partials_;
  Sink sink_;
  const Joining& joining_;
  int64_t segments_;
};

bool RunPasses(const Plan& plan, std::vector<Share> shares, Sink sink, const Joining& joining,
               std::byte* scratch, ThreadPool& pool) {
  if (!plan.merge) return PassRunner(plan.first, plan.of_partials, sink, joining).Run(shares, pool);
  std::vector<Share> first = shares;
  const int64_t partials = SizeOf(plan.first.layout.kept) * plan.first.split.count();
  for (int i = 0; i < std::ssize(shares); ++i)
    shares[i].input = first[i].output = scratch + StartOfStatistic(i, partials);
  return PassRunner(plan.first, /*of_partials=*/false, Sink::kPartials, joining).Run(first, pool) &&
         PassRunner(*plan.merge, /*of_partials=*/true, sink, joining).Run(shares, pool);
}

bool RunStatistics(const Plan& plan, const std::byte* input, const Joining& joining,
                   std::byte* scratch, ThreadPool& pool) {
  std::vector<SizedKernel> kernels;
  kernels.reserve(kStatistics.size());
  std::vector<Share> shares;
  for (int i = 0; i < std::ssize(kStatistics); ++i) {
    if ((plan.spec.statistics >> i & 1) == 0) continue;
    shares.push_back({kernels.emplace_back(SpecOfStatistic(plan.spec, i)), input,
                      joining.cells + StartOfStatistic(i, joining.spec.count)});
  }
  return RunPasses(plan, std::move(shares), Sink::kPartials, joining, scratch, pool);
}

}  // namespace

bool Run(const Plan& plan, const std::byte* input, std::byte* output, const Joining* given,
         std::byte* scratch, ThreadPool& pool) {
  Joining joining = given != nullptr ? *given : PlainJoining(plan.spec, output);
  if (plan.spec.statistics != 0) return RunStatistics(plan, input, joining, scratch, pool);
  const bool recounts = plan.recount && joining.cells == nullptr;
  if (recounts)
    joining.doubts = {reinterpret_cast<int64_t*>(scratch + plan.recount->doubts_at),
                      plan.recount->max_doubts};
  if (joining.doubts.list != nullptr) joining.doubts.list[0] = 0;
  const SizedKernel sized(plan.spec);
  const Share share = {sized, plan.given_partials != nullptr ? plan.given_partials : input,
                       joining.results};
  return RunPasses(plan, {share}, plan.sink, joining, scratch, pool) &&
         (!recounts || FinishDoubts(plan.spec, *plan.recount, input, joining, pool));
}

}  // namespace tensorreduce::cpu
