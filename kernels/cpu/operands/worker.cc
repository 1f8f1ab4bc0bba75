#include "kernels/cpu/operands/worker.h"

#include <algorithm>

#include "kernels/operands/folders.h"

namespace tensorreduce::cpu {
namespace {

// Fewer elements are not worth a strip, and fewer in each lane not the joining of lanes.
constexpr int kLeastStrip = 4;
constexpr int kLeastInLane = 3;
// What is prefetched lies about this many elements ahead.
constexpr int kAhead = 1024;

}  // namespace

Worker::Worker(const OperandPlan& plan, const Folding& folding, const Joining& joining)
    : plan_(plan),
      folding_(folding),
      misfit_(joining.misfit),
      loops_(StripLoops::Best()),
      exact_(plan.exact()) {
  const Loader& loader = plan.loader;
  const bool narrow = plan.spec.mapped_dtype() == DType::kFloat32;
  sums_.weighted = loader.Has(kWeights);
  sums_.subtracts = loader.Has(kMinus);
  sums_.mean = plan.spec.op == Op::kMean;
  sums_.long_products = !narrow || sums_.subtracts;
  sums_.rough = narrow && joining.cells == nullptr && plan.spec.out_dtype != DType::kFloat64;
}

void Worker::ForEachLine(Stretch stretch, const Offsets& output, int width,
                         absl::FunctionRef<void(const Line&, Position)> visit) const {
  const Walk& walk = plan_.walk;
  const auto locate = [&](int64_t element) {
    return walk.Element(output, element, walk.Member(element));
  };
  if (plan_.across) {
    // The next segment's members follow this one's.
    const int64_t last = walk.Whole(walk.segments - 1).end - 1;
    const int ahead = std::min(kAhead / width, 16);
    const bool sorted = walk.grouping == Walk::Groups::kSorted;
    const bool straight =
        walk.reduced.rank + walk.listed.rank == 1 && walk.listed.rank == (sorted ? 1 : 0);
    const Offsets& stride = walk.dims[sorted ? walk.listed.first : walk.reduced.first].stride;
    const auto place = [&](Offsets& at, int64_t element) {
      if (!straight) return void(at = locate(element));
      const int64_t i = sorted ? walk.order[element] : element;
      for (size_t role = 0; role < at.of.size(); ++role)
        at.of[role] = output.of[role] + i * stride.of[role];
      at.step = walk.index_offset + i * stride.step;
    };
    Line line = {{}, walk.dims[0].stride, width, {}};
    for (int64_t element = stretch.begin; element < stretch.end; ++element) {
      place(line.at, element);
      place(line.later, std::min(element + ahead, last));
      visit(line, {line.at.step, 0});
    }
    return;
  }
  const JointDim run = walk.reduced.rank > 0 ? walk.dims[walk.reduced.first] : JointDim{};
  for (int64_t element = stretch.begin; element < stretch.end;) {
    const int64_t left = (run.size.Quotient(element) + 1) * run.size.value() - element;
    const auto size = static_cast<int>(std::min<int64_t>({kStrip, left, stretch.end - element}));
    const Offsets at = locate(element);
    visit({at, run.stride, size, at.After(run.stride, kAhead)}, {at.step, run.stride.step});
    element += size;
  }
}

void Worker::FoldSingly(const Line& line, Position position, Aim aim, std::byte* partials,
                        int64_t pitch) const {
  const Loader& loader = plan_.loader;
  const int64_t bytes = pitch * folding_.partial_bytes();
  Offsets at = line.at;
  for (int i = 0; i < line.size; ++i, at.Advance(line.stride, 1)) {
    const int64_t own = aim == Aim::kByGroup ? loader.Group(at, misfit_) : aim == Aim::kOne ? 0 : i;
    if (Taken taken = {}; own >= 0 && loader.Take(loader.Load(at), misfit_, taken))
      folding_.Add(taken, position.index + i * position.step, partials + own * bytes);
  }
}

bool Worker::FoldSums(Stretch stretch, const Offsets& output, int width, std::byte* partials) {
  const int lanes = plan_.across ? width : kLanesAlong;
  for (EstimateLanes* some : {&sums_.sum, &sums_.weight}) {
    for (Row<double>* row : {&some->hi, &some->lo, &some->slack})
      std::fill_n(row->begin(), lanes, 0);
  }
  const Aim aim = plan_.across ? Aim::kEachItsOwn : Aim::kOne;
  ForEachLine(stretch, output, width, [&](const Line& line, Position at) {
    if (!loops_.fill(plan_.loader, line, exact_, strip_))
      return FoldSingly(line, at, aim, partials, 1);
    loops_.add_sums(strip_, !plan_.across, sums_);
  });
  for (int lane = 0; lane < lanes; ++lane) {
    const auto of = [&](const EstimateLanes& some) {
      return Estimate{some.hi[lane], some.lo[lane], some.slack[lane]};
    };
    if (!of(sums_.sum).IsBounded() || !of(sums_.weight).IsBounded()) return false;
    WeighedSum& partial = reinterpret_cast<WeighedSum*>(partials)[plan_.across ? lane : 0];
    partial = {of(sums_.sum) + partial.sum, of(sums_.weight) + partial.weight};
  }
  return true;
}

bool Worker::FoldKeys(Stretch stretch, const Offsets& output, int width, std::byte* partials) {
  const ExtremeFolder<false> folder = ExtremeFolders::OfReals(plan_);
  const int lanes = plan_.across ? width : kLanesAlong;
  for (Row<uint64_t>* row : {&keys_.key, &keys_.filled}) std::fill_n(row->begin(), lanes, 0);
  bool filled = true;
  ForEachLine(stretch, output, width, [&](const Line& line, Position) {
    filled = filled && loops_.fill(plan_.loader, line, exact_, strip_);
    if (filled) loops_.add_keys(strip_, !plan_.across, folder.key, keys_);
  });
  for (int lane = 0; lane < lanes; ++lane) {
    auto& partial = reinterpret_cast<decltype(folder)::Partial*>(partials)[plan_.across ? lane : 0];
    partial = folder.Combine(partial, {keys_.key[lane], keys_.filled[lane]});
  }
  return filled;
}

void Worker::Fold(Stretch stretch, const Offsets& output, int width, std::byte* partials) {
  folding_.Reset(partials, width, 1);
  const Walk& walk = plan_.walk;
  const int64_t line = plan_.across            ? width
                       : walk.reduced.rank > 0 ? walk.dims[walk.reduced.first].size.value()
                                               : 1;
  const OpInfo& info = InfoOf(plan_.spec.op);
  const bool keys = info.IsExtreme() && IsFloat(plan_.spec.mapped_dtype());
  if ((keys || info.Has(kSums)) && line >= kLeastStrip &&
      stretch.end - stretch.begin >= kLeastInLane * (plan_.across ? 1 : kLanesAlong)) {
    if (keys ? FoldKeys(stretch, output, width, partials)
             : FoldSums(stretch, output, width, partials))
      return;
    folding_.Reset(partials, width, 1);
  }
  const Aim aim = plan_.across ? Aim::kEachItsOwn : Aim::kOne;
  ForEachLine(stretch, output, width, [&](const Line& some, Position at) {
    if (some.size < kLeastStrip || !loops_.fill(plan_.loader, some, exact_, strip_))
      return FoldSingly(some, at, aim, partials, 1);
    folding_.Add(strip_, at, aim, partials, 1);
  });
}

void Worker::FoldGroups(Stretch stretch, const Offsets& output, std::byte* partials,
                        int64_t pitch) {
  const Loader& loader = plan_.loader;
  folding_.Reset(partials, plan_.walk.segments, pitch);
  ForEachLine(stretch, output, 1, [&](const Line& line, Position at) {
    if (!loader.Has(kBy)) std::fill_n(strip_.group.begin(), line.size, 0);
    if (line.size < kLeastStrip || (loader.Has(kBy) && !loops_.fill_groups(loader, line, strip_)) ||
        !loops_.fill(loader, line, exact_, strip_)) {
      return FoldSingly(line, at, Aim::kByGroup, partials, pitch);
    }
    for (int i = 0; loader.bins > 0 && i < strip_.size; ++i) {
      const int bin = strip_.group[i] < 0 ? -1 : loader.BinOf(strip_.value[i]);
      strip_.group[i] = bin < 0 ? -1 : strip_.group[i] * loader.bins + bin;
      strip_.value[i] = 1;
      strip_.rest[i] = 0;
    }
    folding_.Add(strip_, at, Aim::kByGroup, partials, pitch);
  });
}

void Worker::FillLedger(Stretch stretch, const Offsets& output, int64_t* words) {
  const Loader& loader = plan_.loader;
  const int64_t columns = plan_.walk.ledger.columns;
  for (int row = 0; row < Ledger::kRows; ++row)
    std::fill_n(words + row * columns, plan_.walk.segments, 0);
  ForEachLine(stretch, output, 1, [&](const Line& line, Position) {
    // Only a label can be wrong.
    if (loops_.fill_groups(loader, line, strip_) && loops_.fill(loader, line, false, strip_))
      return loops_.enter(strip_, sums_.mean, columns, words);
    for (int i = 0; i < line.size; ++i) loader.Group(line.at.After(line.stride, i), misfit_);
  });
}

}  // namespace tensorreduce::cpu
