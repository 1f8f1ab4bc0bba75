#include "kernels/cpu/operands/run.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/cpu/operands/recount_groups.h"
#include "kernels/cpu/operands/worker.h"
#include "kernels/cpu/recount.h"
#include "kernels/operands/folders.h"
#include "kernels/operands/forming.h"
#include "kernels/operands/operands.h"
#include "kernels/operands/recount.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cpu {
namespace {

absl::Status StatusOf(bool finished) {
  return finished ? absl::OkStatus() : absl::CancelledError("the work was interrupted");
}

// Cuts the positions of a range into strips along its first dim.
class Strips {
 public:
  Strips(const Walk& walk, const Walk::Range& range, int64_t most = kStrip)
      : run_(range.rank > 0 ? walk.dims[range.first] : JointDim{}),
        width_(CeilDiv(run_.size.value(), CeilDiv(run_.size.value(), most))),
        along_(CeilDiv(run_.size.value(), width_)),
        count_(range.size.value() / run_.size.value() * along_.value()) {}

  int64_t count() const { return count_; }
  const Offsets& stride() const { return run_.stride; }
  // The position that strip i starts at, and its size.
  std::pair<int64_t, int> operator[](int64_t i) const {
    const int64_t outer = along_.Quotient(i);
    const int64_t first = (i - outer * along_.value()) * width_;
    return {outer * run_.size.value() + first, std::min(width_, run_.size.value() - first)};
  }

 private:
  JointDim run_;
  int64_t width_;
  Divisor along_;
  int64_t count_;
};

void FormStrip(const Loader& loader, const Line& line, const Strip& strip, const Joining& joining) {
  bool nans = false;
  const auto write = [&]<typename Real>(Real* to) {
    for (int i = 0; i < line.size; ++i) {
      const bool present = i < strip.size && strip.weight[i] != 0;
      nans |= present & std::isnan(strip.value[i]);
      to[line.at.step + i * line.stride.step] = present ? static_cast<Real>(strip.value[i]) : NAN;
    }
  };
  joining.spec.out_dtype == DType::kFloat32 ? write(reinterpret_cast<float*>(joining.results))
                                            : write(reinterpret_cast<double*>(joining.results));
  if (joining.cells == nullptr) {
    if (nans) Report(joining, Misfit::Kind::kNan, Scalar::Float(NAN), 1);
    return;
  }
  for (int i = 0; i < line.size; ++i) {
    const bool present = i < strip.size && strip.weight[i] != 0;
    StoreAs<int32_t>(joining.cells + (line.at.step + i * line.stride.step) * 4, !present ? -1
                                                                                : loader.Has(kBy)
                                                                                    ? strip.group[i]
                                                                                    : 0);
  }
}

}  // namespace

OperandWork::OperandWork(OperandPlan plan, const std::byte* input, std::byte* scratch,
                         ThreadPool& pool)
    : plan_(std::move(plan)), scratch_(scratch), pool_(pool) {
  plan_.walk = plan_.packed;
  plan_.walk.ledger.words = reinterpret_cast<int64_t*>(scratch + plan_.slots_at);
  plan_.loader.data[kInput] = input;
  plan_.loader.edges = plan_.edges.data();
}

// A counting sort, which is stable.
absl::Status OperandWork::SortLabels() {
  Walk& walk = plan_.walk;
  if (walk.grouping != Walk::Groups::kSorted) return absl::OkStatus();
  const Loader& loader = plan_.loader;
  auto* const starts = reinterpret_cast<uint32_t*>(scratch_ + plan_.starts_at);
  auto* const keys = reinterpret_cast<uint32_t*>(scratch_ + plan_.labels_at);
  uint32_t* const order = keys + walk.labels();
  const int64_t listed = walk.listed.size.value();
  const Strips strips(walk, walk.listed);
  const StripLoops loops = StripLoops::Best();
  Misfit misfit;
  const auto make_keys = [&](int64_t begin, int64_t end) {
    Strip strip;
    for (int64_t number = begin; number < end; ++number) {
      const auto [along, size] = strips[number % strips.count()];
      const int64_t first = number / strips.count() * listed + along;
      int64_t listed_at = 0;
      const Offsets at = walk.Labelled(first, listed_at);
      const bool filled =
          loader.bins == 0 && loops.fill_groups(loader, {at, strips.stride(), size, at}, strip);
      for (int i = 0; i < size; ++i) {
        keys[first + i] =
            walk.Key(listed_at,
                     filled ? strip.group[i] : loader.Group(at.After(strips.stride(), i), &misfit));
      }
    }
  };
  TR_RETURN_IF_ERROR(
      StatusOf(pool_.ForEachRange(strips.count() * walk.listed_kept.size.value(), make_keys)));
  if (misfit.kind == Misfit::Kind::kLabel) return LabelError(misfit.value, loader.groups);

  // Each segment's end is counted two places on, and its start then moves there from one place on.
  std::fill_n(starts, walk.segments + 2, 0);
  for (int64_t i = 0, labels = walk.labels(); i < labels; ++i) {
    if (keys[i] < walk.segments) ++starts[keys[i] + 2];
  }
  std::partial_sum(starts, starts + walk.segments + 2, starts);
  for (int64_t first = 0; first < walk.labels(); first += listed) {
    for (int64_t i = 0; i < listed; ++i) {
      if (keys[first + i] < walk.segments) order[starts[keys[first + i] + 1]++] = i;
    }
  }
  walk.starts = starts;
  walk.order = order;
  return absl::OkStatus();
}

bool OperandWork::Fold(const Joining& joining) const {
  const Walk& walk = plan_.walk;
  const std::unique_ptr<Folding> folding = VisitFolders(
      plan_, [&]<typename Folders>(TypeTag<Folders>) { return MakeFolding<Folders>(plan_); });
  const Strips strips(walk, walk.kept, plan_.across ? kStrip : 1);
  const Divisor each(strips.count());
  const int64_t kept = walk.kept.size.value();
  const auto slot_at = [&](int64_t slot, int64_t first) {
    return scratch_ + plan_.slots_at + (slot * kept + first) * folding->partial_bytes();
  };
  const bool filtered = walk.grouping == Walk::Groups::kFiltered;

  const auto fill_slots = [&](int64_t begin, int64_t end) {
    Worker worker(plan_, *folding, joining);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t unit = each.Quotient(task);
      const auto [first, width] = strips[task - unit * each.value()];
      const int64_t start = unit * walk.chunk.value();
      const Stretch chunk = {0, start,
                             std::min(start + walk.chunk.value(), walk.reduced.size.value())};
      if (walk.has_ledger()) {
        worker.FillLedger(chunk, walk.Output(0, first),
                          walk.ledger.words + unit * walk.ledger.size() + walk.Column(0, first));
      } else if (filtered) {
        worker.FoldGroups(chunk, walk.Output(0, first), slot_at(unit * walk.segments, first), kept);
      } else if (const Stretch part = walk.Part(unit); part.begin < part.end) {
        worker.Fold(part, walk.Output(part.segment, first), width, slot_at(unit, first));
      }
    }
  };
  const auto finish_outputs = [&](int64_t begin, int64_t end) {
    Worker worker(plan_, *folding, joining);
    alignas(64) std::array<std::byte, size_t{kStrip} * kMaxFolderBytes> partials;
    for (int64_t task = begin; task < end; ++task) {
      const Stretch whole = walk.Whole(each.Quotient(task));
      const auto [first, width] = strips[task - whole.segment * each.value()];
      const Offsets output = walk.Output(whole.segment, first);
      if (walk.IsLong(whole)) {
        folding->Reset(partials.data(), width, 1);
        for (int64_t chunk = walk.chunk.Quotient(whole.begin);
             chunk * walk.chunk.value() < whole.end; ++chunk)
          folding->Merge(slot_at(walk.SlotOf(whole, chunk), first), width, partials.data());
      } else {
        worker.Fold(whole, output, width, partials.data());
      }
      folding->Finish(partials.data(), width, joining, {output.step, strips.stride().step},
                      whole.segment * kept + first);
    }
  };
  const auto close_ledger = [&](int64_t begin, int64_t end) {
    for (int64_t column = begin; column < end; ++column) JoinFromLedger(walk, joining, column);
  };
  const int64_t units = walk.chunks * (filtered ? 1 : walk.slots_per_chunk());
  return (units == 0 || pool_.ForEachRange(units * each.value(), fill_slots)) &&
         (walk.has_ledger() ? pool_.ForEachRange(walk.ledger.columns, close_ledger)
                            : pool_.ForEachRange(walk.segments * each.value(), finish_outputs));
}

bool OperandWork::RecountDoubts(const Joining* joining, const int64_t* doubts, int64_t count,
                                int64_t* records) const {
  const OperandRecounter recounter(plan_, plan_.walk, plan_.loader, joining);
  const auto doubt = [&](int64_t i) { return doubts != nullptr ? doubts[i] : i; };
  const auto length = [&](int64_t i) {
    const Stretch all = recounter.ElementsOf(doubt(i));
    return all.end - all.begin;
  };
  const auto fold = [&](int64_t i, int64_t begin, int64_t end, tensorreduce::Recount& total) {
    const Stretch all = recounter.ElementsOf(doubt(i));
    recounter.Fold(total, doubt(i), {all.segment, all.begin + begin, all.begin + end}, 1);
  };
  const auto use = [&](int64_t i, tensorreduce::Recount& total) {
    if (joining != nullptr) return recounter.Finish(total, *joining, doubt(i));
    total.Record(recounter.Recorded(doubt(i)), records + i * (1 + recounter.places().count));
  };
  const Walk& walk = plan_.walk;
  if (walk.grouping == Walk::Groups::kFiltered && !walk.has_ledger() && count > kFewDoubts)
    return RecountGroups(plan_, recounter, {count, doubt, use}, pool_);
  return count == 0 || Recounts{recounter.places(), count, length, fold, use}.Run(pool_);
}

absl::Status OperandWork::Join(Joining joining) {
  if (joining.misfit != nullptr) *joining.misfit = {};
  TR_RETURN_IF_ERROR(SortLabels());
  const bool recounts = InfoOf(plan_.spec.op).Has(kSums) && joining.cells == nullptr;
  if (recounts) {
    joining.doubts = {reinterpret_cast<int64_t*>(scratch_ + plan_.recount.doubts_at),
                      plan_.recount.max_doubts};
  }
  const auto [list, capacity] = joining.doubts;
  if (list != nullptr) list[0] = 0;
  TR_RETURN_IF_ERROR(StatusOf(Fold(joining)));
  if (!recounts) return absl::OkStatus();
  return StatusOf(list[0] > capacity
                      ? RecountDoubts(&joining, nullptr, plan_.walk.outputs(), nullptr)
                      : RecountDoubts(&joining, list + 1, list[0], nullptr));
}

absl::Status OperandWork::Recount(absl::Span<const int64_t> doubts, int64_t* records) {
  TR_RETURN_IF_ERROR(SortLabels());
  return StatusOf(RecountDoubts(nullptr, doubts.data(), std::ssize(doubts), records));
}

absl::Status OperandWork::Form(const Joining& joining) const {
  *joining.misfit = {};
  const Walk& walk = plan_.walk;
  const Loader& loader = plan_.loader;
  const Strips strips(walk, walk.kept);
  const StripLoops loops = StripLoops::Best();
  return StatusOf(pool_.ForEachRange(strips.count(), [&](int64_t begin, int64_t end) {
    Strip strip;
    for (int64_t number = begin; number < end; ++number) {
      const auto [first, size] = strips[number];
      Offsets at = walk.Output(0, first);
      const Line line = {at, strips.stride(), size, at.After(strips.stride(), 2 * kStrip)};
      if (IsFloat(joining.spec.out_dtype) &&
          (!loader.Has(kBy) || loops.fill_groups(loader, line, strip)) &&
          loops.fill(loader, line, /*exact=*/false, strip)) {
        FormStrip(loader, line, strip, joining);
        continue;
      }
      for (int i = 0; i < size; ++i, at.Advance(line.stride, 1))
        FormElement(loader, at, loader.Load(at), joining);
    }
  }));
}

}  // namespace tensorreduce::cpu
