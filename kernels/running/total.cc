#include "kernels/running/total.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/ops/join.h"
#include "kernels/ops/sum.h"
#include "kernels/plan/layout.h"
#include "kernels/running/add_scaled.h"
#include "kernels/state/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce::running {
namespace {

// The outputs that a thread takes at a time. Their sums stay in its cache while each addend joins.
constexpr int64_t kBlock = 4096;
// Elements that are not in row-major order need larger blocks, to use the cache lines they lie in.
constexpr int64_t kScatteredBlock = 16 * kBlock;
// The cells that are worked on together, on the stack.
constexpr int64_t kCellRun = 1024;

int64_t BlockOf(const Step& step) {
  const auto scattered = [](const Addend* addend) {
    return addend->elements && !addend->row_major;
  };
  return std::ranges::any_of(step.addends, scattered) ? kScatteredBlock : kBlock;
}

// Calls `work(first, count)` on blocks that cover [0, outputs).
void ForEachBlock(int64_t outputs, cpu::ThreadPool& pool,
                  absl::FunctionRef<void(int64_t, int64_t)> work, int64_t block = kBlock) {
  pool.ForEachRange(CeilDiv(outputs, block), [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * block; first < end * block; first += block)
      work(first, std::min(block, outputs - first));
  });
}

void SumsToCells(Op op, const double* sums, double weight, int64_t count, std::byte* cells) {
  for (int64_t i = 0; i < count; ++i) {
    if (op == Op::kMean) {
      StoreAs(cells + i * sizeof(MeanCell), MeanCell{AsWide(sums[i]), weight});
    } else {
      StoreAs(cells + i * sizeof(FloatSumCell), FloatSumCell{AsWide(sums[i])});
    }
  }
}

const double* SumsOf(const Total& total) {
  return reinterpret_cast<const double*>(total.data.data());
}

// `total` is not empty. `cells` may be where its own lie.
void LoadCells(const Total& total, int64_t first, int64_t count, std::byte* cells) {
  const Tally& tally = total.tally;
  if (tally.form == Form::kSums)
    return SumsToCells(tally.header.op, SumsOf(total) + first, tally.weight, count, cells);
  const int each = tally.bytes_per_output();
  std::memmove(cells, total.data.data() + first * each, count * each);
}

// The tally has ruled every misfit out.
Joining Into(std::byte* cells, const StateHeader& header, int64_t joined, Misfit& misfit) {
  Joining joining = header.MakeJoining(joined);
  joining.earlier = joined > 0 ? cells : nullptr;
  joining.cells = cells;
  joining.misfit = &misfit;
  return joining;
}

void AddToCells(const Step& step, int64_t first, int64_t count, std::byte* cells) {
  int64_t joined = step.from->tally.count;
  if (joined > 0) LoadCells(*step.from, first, count, cells);
  Misfit misfit;
  for (const Addend* addend : step.addends) {
    if (addend->count == 0) continue;
    Joining joining = Into(cells, step.to.header, joined, misfit);
    joining.weight = addend->weight;
    addend->Join(joining, first, count);
    joined += addend->count;
  }
}

void AddToSums(const Addend& addend, int64_t first, int64_t count, double* sums) {
  const DType dtype = addend.header.dtype;
  if (addend.elements && addend.header.pre == Function::kNone && CanAddScaled(dtype)) {
    if (addend.row_major)
      return AddScaled(dtype, addend.data + first * SizeOf(dtype), addend.weight, count, sums);
    std::array<uint32_t, kScatteredBlock> gathered;
    auto* const elements = reinterpret_cast<std::byte*>(gathered.data());
    addend.Gather(first, count, elements);
    return AddScaled(dtype, elements, addend.weight, count, sums);
  }
  std::array<std::byte, kCellRun * sizeof(MeanCell)> cells;
  const int each = addend.header.cell_ops().bytes;
  Misfit misfit;
  const Joining joining = Into(cells.data(), addend.header, 0, misfit);
  for (int64_t done = 0; done < count; done += kCellRun) {
    const int64_t run = std::min(kCellRun, count - done);
    addend.Join(joining, first + done, run);
    // Both kinds of cell start with their sum.
    for (int64_t i = 0; i < run; ++i)
      sums[done + i] += addend.weight * double(LoadAs<Wide>(&cells[i * each]));
  }
}

void JoinSums(const Step& step, int64_t first, int64_t count, double* sums) {
  if (step.from->tally.form == Form::kEmpty) {
    std::fill_n(sums, count, 0);
  } else if (sums != SumsOf(*step.from) + first) {
    std::copy_n(SumsOf(*step.from) + first, count, sums);
  }
  for (const Addend* addend : step.addends) {
    if (addend->count > 0) AddToSums(*addend, first, count, sums);
  }
}

// `out` may be where the total holds these outputs, if its form stays.
void JoinBlock(const Step& step, int64_t first, int64_t count, std::byte* out) {
  if (step.to.form == Form::kCells) return AddToCells(step, first, count, out);
  JoinSums(step, first, count, reinterpret_cast<double*>(out));
}

bool ChangesForm(const Step& step) { return step.to.form != step.from->tally.form; }

absl::StatusOr<Tensor> ReadOutput(const Total& total, cpu::ThreadPool& pool) {
  const Tally& tally = total.tally;
  const StateHeader& header = tally.header;
  TR_ASSIGN_OR_RETURN(HostBytes output,
                      AllocateLarge(header.outputs() * SizeOf(header.finishing.dtype)));
  Misfit misfit;
  Joining joining = header.MakeJoining();
  joining.results = output.data();
  joining.misfit = &misfit;
  const double divisor = header.op == Op::kMean ? tally.weight : 1;
  if (tally.form == Form::kCells) {
    JoinCells(header, joining, total.data.data(), &pool);
  } else {
    ForEachBlock(header.outputs(), pool, [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i)
        StoreResult(joining, Scalar::Float(SumsOf(total)[i] / divisor), i);
    });
  }
  TR_RETURN_IF_ERROR(ToStatus(misfit, header));
  return Tensor{
      View::Dense(header.finishing.dtype, header.footprint.OutputShape(header.finishing.keepdim)),
      std::move(output).ToCord()};
}

absl::StatusOr<absl::Cord> ReadState(const Total& total, cpu::ThreadPool& pool) {
  State state{total.tally.header, total.tally.count};
  const int each = state.header.cell_ops().bytes;
  TR_ASSIGN_OR_RETURN(state.cells, AllocateLarge(state.header.outputs() * each));
  ForEachBlock(state.header.outputs(), pool, [&](int64_t first, int64_t count) {
    LoadCells(total, first, count, state.cells.data() + first * each);
  });
  return EncodeState(state.header, state.count, std::move(state.cells).ToCord());
}

}  // namespace

absl::StatusOr<HostBytes> AllocateLarge(int64_t bytes) {
  try {
    return HostBytes(bytes);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(absl::StrFormat("out of memory for %d bytes", bytes));
  }
}

absl::Status Step::Prepare() {
  block = BlockOf(*this);
  if (ChangesForm(*this)) {
    TR_ASSIGN_OR_RETURN(fresh, AllocateLarge(to.bytes()));
  }
  return absl::OkStatus();
}

void Step::Preview(int64_t first, int64_t count, std::byte* out, cpu::ThreadPool& pool) const {
  const int each = to.bytes_per_output();
  ForEachBlock(
      count, pool,
      [&](int64_t at, int64_t size) { JoinBlock(*this, first + at, size, out + at * each); },
      block);
}

void Take(absl::Span<Step> steps, cpu::ThreadPool& pool) noexcept {
  int64_t blocks = 0;
  for (Step& step : steps) {
    step.first_block = blocks;
    if (step.to.form != Form::kEmpty) blocks += CeilDiv(step.to.header.outputs(), step.block);
  }
  const auto join = [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const Step& step = *(std::ranges::upper_bound(steps, block, {}, &Step::first_block) - 1);
      const int64_t first = (block - step.first_block) * step.block;
      const HostBytes& data = ChangesForm(step) ? step.fresh : step.from->data;
      JoinBlock(step, first, std::min(step.block, step.to.header.outputs() - first),
                data.data() + first * step.to.bytes_per_output());
    }
  };
  try {
    pool.ForEachRange(blocks, join);
  } catch (const std::bad_alloc&) {
    // The pool couldn't queue the work, so none of it is done.
    join(0, blocks);
  }
}

void Settle(Step& step, Total& total) {
  if (ChangesForm(step)) std::swap(total.data, step.fresh);
  total.tally = std::move(step.to);
}

absl::StatusOr<Outcome> Read(const Total& total, Wanted wanted, cpu::ThreadPool& pool) {
  if (total.tally.form == Form::kEmpty) return Finish(State{total.tally.header}, wanted, &pool);
  Outcome outcome;
  if (wanted.output) {
    TR_ASSIGN_OR_RETURN(outcome.output, ReadOutput(total, pool));
  }
  if (wanted.state) {
    TR_ASSIGN_OR_RETURN(outcome.state, ReadState(total, pool));
  }
  return outcome;
}

}  // namespace tensorreduce::running
