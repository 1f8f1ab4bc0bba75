#include "kernels/running/total.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "kernels/plan/layout.h"
#include "kernels/running/add_scaled.h"
#include "kernels/running/whole.h"
#include "kernels/state/order_cells.h"
#include "kernels/state/sparse.h"
#include "kernels/state/state_format.h"
#include "kernels/state/sums.h"
#include "tensor/status_macros.h"

namespace tensorreduce::running {
namespace {

// A thread takes a block of outputs at a time, whose cells stay in its cache while each addend
// joins. Elements that are not in row-major order need larger blocks, to use the cache lines they
// lie in.
constexpr int64_t kScatteredBlock = 16 * kBlockOutputs;

int64_t BlockOf(const Step& step) {
  const auto scattered = [](const Addend* addend) {
    return addend->elements && !addend->row_major;
  };
  return std::ranges::any_of(step.addends, scattered) ? kScatteredBlock : kBlockOutputs;
}

bool IsFirst(const Step& step) { return step.from->tally.form == Form::kEmpty; }

// The cells can't change where they lie.
bool Moves(const Step& step) {
  return IsFirst(step) || step.from->tally.bytes_per_output() != step.to.bytes_per_output();
}

void JoinOrderBlock(const Step& step, int64_t first, int64_t count, std::byte* cells) {
  const StateHeader& header = step.to.header;
  const OrderCells to = {cells, step.to.count};
  const auto block_of = [&](const std::byte* data, int64_t elements) {
    return OrderCells{const_cast<std::byte*>(data) + first * header.cell_bytes(elements), elements};
  };
  int64_t joined = step.from->tally.count;
  const OrderCells earlier =
      IsFirst(step) ? OrderCells{} : block_of(step.from->data.data(), joined);
  if (cells != earlier.data) {
    ClearOrderCells(header, to, count);
    if (!IsFirst(step)) JoinOrderCells(header, to, earlier, count, 0);
  }
  for (const Addend* addend : step.addends) {
    if (addend->count > 0)
      JoinOrderCells(header, to, block_of(addend->data, addend->count), count, joined);
    joined += addend->count;
  }
}

// `joined` elements are behind each of the cells.
void AddToCells(const Addend& addend, int64_t joined, int64_t first, int64_t count,
                std::byte* cells) {
  // The tally has ruled every misfit out.
  Joining joining = addend.header.MakeJoining(joined);
  joining.weight = addend.weight;
  joining.earlier = joined > 0 ? cells : nullptr;
  joining.cells = cells;
  addend.Join(joining, first, count);
}

// Models are averaged this way: each element is its output's whole sum.
bool AddsScaled(const Addend& addend) {
  const StateHeader& header = addend.header;
  return addend.elements && addend.count == 1 && header.op != Op::kAbsSum &&
         header.pre == Function::kNone && !header.skip_nan && CanAddScaled(header.dtype);
}

// `terms` has those of each block of spills from `first` on.
void AddToSums(const Addend& addend, int64_t first, int64_t count, std::byte* cells, Terms* terms) {
  const DType dtype = addend.header.dtype;
  std::array<uint64_t, kScatteredBlock> gathered;
  const std::byte* elements = nullptr;
  if (AddsScaled(addend) && addend.row_major) {
    elements = addend.data + first * SizeOf(dtype);
  } else if (AddsScaled(addend)) {
    addend.Gather(first, count, reinterpret_cast<std::byte*>(gathered.data()));
    elements = reinterpret_cast<std::byte*>(gathered.data());
  }
  for (int64_t done = 0; done < count; done += kBlockOutputs, ++terms) {
    const auto size = static_cast<int>(std::min(count - done, kBlockOutputs));
    std::byte* const pairs = cells + done * addend.header.cell_bytes();
    if (elements != nullptr) {
      AddScaled(dtype, elements + done * SizeOf(dtype), addend.weight, size, pairs, *terms);
    } else {
      addend.AddTo(pairs, *terms, first + done, size);
    }
  }
}

// For an addend without operands, and cells that have the sparse form.
void AddToSparse(const Addend& addend, const StateHeader& header, int64_t first, int64_t count,
                 std::byte* cells, Terms* terms) {
  const Terms weight = AddWeights({}, WeightOf(addend.count), addend.weight);
  for (int64_t done = 0; done < count; done += kBlockOutputs, ++terms) {
    const auto size = static_cast<int>(std::min(count - done, kBlockOutputs));
    alignas(Pair) std::array<std::byte, kBlockOutputs * sizeof(Pair)> plain = {};
    std::array<std::byte, kBlockOutputs * 2 * sizeof(Pair)> sparse;
    Terms own;
    header.sums() ? AddToSums(addend, first + done, size, plain.data(), &own)
                  : AddToCells(addend, 0, first + done, size, plain.data());
    MakeSparse(header.op, plain.data(), weight, size, sparse.data(), own);
    Joining joining = header.MakeJoining();
    joining.earlier = joining.cells = cells + done * header.cell_bytes();
    header.sums() ? AddBlock(joining.cells, *terms, sparse.data(), own, 1, 2 * size)
                  : header.cell_ops().join(joining, sparse.data(), 0, size);
  }
}

using BlockTerms = std::array<Terms, kScatteredBlock / kBlockOutputs>;

// `cells` may be where the total holds these outputs. Returns the terms of each of their blocks.
BlockTerms JoinBlock(const Step& step, int64_t first, int64_t count, std::byte* cells) {
  if (step.to.header.order) {
    JoinOrderBlock(step, first, count, cells);
    return {};
  }
  const StateHeader& header = step.to.header;
  const Total& from = *step.from;
  const int each = step.to.bytes_per_output();
  BlockTerms terms;
  for (int64_t i = 0; header.sums() && i < CeilDiv(count, kBlockOutputs); ++i)
    terms[i] = std::as_const(from.spills)[first / kBlockOutputs + i];
  if (IsFirst(step)) {
    std::memset(cells, 0, count * each);
  } else if (from.tally.header.sparse() != header.sparse()) {
    for (int64_t done = 0; done < count; done += kBlockOutputs) {
      MakeSparse(header.op, from.data.data() + (first + done) * each / 2, from.tally.exact_weight,
                 static_cast<int>(std::min(count - done, kBlockOutputs)), cells + done * each,
                 terms[done / kBlockOutputs]);
    }
  } else if (const std::byte* const earlier = from.data.data() + first * each; cells != earlier) {
    std::memcpy(cells, earlier, count * each);
  }
  int64_t joined = from.tally.count;
  for (const Addend* addend : step.addends) {
    if (addend->count == 0) continue;
    if (addend->header.sparse() != header.sparse()) {
      AddToSparse(*addend, header, first, count, cells, terms.data());
    } else if (header.sums()) {
      AddToSums(*addend, first, count, cells, terms.data());
    } else {
      AddToCells(*addend, joined, first, count, cells);
    }
    joined += addend->count;
  }
  return terms;
}

// By how many bytes the spills of those outputs will grow.
int64_t Growth(const Step& step, int64_t first, int64_t count) {
  const BlockTerms terms =
      JoinBlock(step, first, count, HostBytes(count * step.to.bytes_per_output()).data());
  int64_t bytes = 0;
  for (int64_t i = 0; i < CeilDiv(count, kBlockOutputs); ++i)
    bytes +=
        BytesOf(terms[i]) - BytesOf(std::as_const(step.from->spills)[first / kBlockOutputs + i]);
  return bytes;
}

void TakeBlock(Step& step, int64_t first) noexcept {
  const int64_t count = std::min(step.block, step.to.header.outputs() - first);
  const HostBytes& data = Moves(step) ? step.fresh : step.from->data;
  BlockTerms terms =
      JoinBlock(step, first, count, data.data() + first * step.to.bytes_per_output());
  Spills& spills = Moves(step) ? step.fresh_spills : step.from->spills;
  for (int64_t i = 0; step.to.header.sums() && i < CeilDiv(count, kBlockOutputs); ++i)
    spills[first / kBlockOutputs + i] = std::move(terms[i]);
}

absl::StatusOr<Tensor> ReadOutput(const Total& total, cpu::ThreadPool& pool, int64_t first_output) {
  const StateHeader& header = total.tally.header;
  TR_ASSIGN_OR_RETURN(HostBytes output,
                      AllocateLarge(header.outputs() * SizeOf(header.finishing.dtype)));
  Misfit misfit;
  Joining joining = header.MakeJoining();
  joining.results = output.data();
  joining.misfit = &misfit;
  TR_RETURN_IF_ERROR(header.sums() ? FinishSums(header, total.data.data(), total.spills,
                                                total.tally.exact_weight, joining, &pool)
                                   : JoinCells(header, joining, total.data.data(), &pool));
  TR_RETURN_IF_ERROR(ToStatus(misfit, header, first_output));
  return Tensor{
      View::Dense(header.finishing.dtype, header.footprint.OutputShape(header.finishing.keepdim)),
      std::move(output).ToCord()};
}

absl::StatusOr<Tensor> MakeWhole(Tensor reals, const Total& total, int64_t first_output) {
  const StateHeader& header = total.tally.header;
  const auto mean = [&](int64_t i, HostSum& sum, HostSum& weight) {
    const int64_t block = i / kBlockOutputs;
    const std::byte* const pairs = total.data.data() + block * kBlockOutputs * header.cell_bytes();
    const int slot = static_cast<int>(i % kBlockOutputs) * header.pairs_per_cell();
    sum.AddSlot(pairs, std::as_const(total.spills)[block], slot);
    header.sparse() ? weight.AddSlot(pairs, std::as_const(total.spills)[block], slot + 1)
                    : weight.AddTerms(total.tally.exact_weight);
  };
  return RoundToWhole(std::move(reals), header, mean, first_output);
}

absl::Status Allocate(Step& step) {
  step.block = BlockOf(step);
  if (step.to.form == Form::kEmpty || !Moves(step)) return absl::OkStatus();
  TR_ASSIGN_OR_RETURN(step.fresh, AllocateLarge(step.to.bytes()));
  if (step.to.header.sums()) step.fresh_spills.Resize(step.to.header.outputs());
  return absl::OkStatus();
}

absl::StatusOr<absl::Cord> ReadState(const Total& total) {
  TR_ASSIGN_OR_RETURN(HostBytes cells, AllocateLarge(total.data.size()));
  std::ranges::copy(total.data.span(), cells.data());
  return EncodeState({total.tally.header, total.tally.count, std::move(cells), total.spills,
                      total.tally.exact_weight});
}

}  // namespace

absl::StatusOr<HostBytes> AllocateLarge(int64_t bytes) {
  try {
    return HostBytes(bytes);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(absl::StrFormat("out of memory for %d bytes", bytes));
  }
}

absl::Status Step::Prepare(cpu::ThreadPool& pool,
                           absl::FunctionRef<absl::Status(int64_t)> approve) {
  TR_RETURN_IF_ERROR(Allocate(*this));
  if (to.form == Form::kEmpty || !to.header.sums()) return absl::OkStatus();

  const int64_t outputs = to.header.outputs();
  absl::Mutex mutex;
  absl::Status status;
  std::atomic<bool> refused = false;
  TR_RETURN_IF_ERROR(ForEachBlock(outputs, &pool, [&](int64_t, int64_t first, int) {
    if (first % block != 0 || refused) return;
    const int64_t growth = Growth(*this, first, std::min(block, outputs - first));
    if (growth == 0) return;
    const absl::MutexLock lock(mutex);
    to.spill_bytes += growth;
    if (status.ok()) status = approve(growth);
    refused = !status.ok();
  }));
  return status;
}

absl::Status Step::Preview(int64_t first, int64_t count, std::string& bytes,
                           cpu::ThreadPool& pool) const {
  const int each = to.bytes_per_output();
  bytes.resize(count * each);
  Spills spills;
  spills.Resize(count);
  TR_RETURN_IF_ERROR(ForEachBlock(count, &pool, [&](int64_t number, int64_t at, int) {
    if (at % block != 0) return;
    const int64_t size = std::min(block, count - at);
    BlockTerms terms =
        JoinBlock(*this, first + at, size, reinterpret_cast<std::byte*>(&bytes[at * each]));
    for (int64_t i = 0; i < CeilDiv(size, kBlockOutputs); ++i)
      spills[number + i] = std::move(terms[i]);
  }));
  if (to.header.sums()) spills.Write(0, count, bytes);
  return absl::OkStatus();
}

void Take(absl::Span<Step> steps, cpu::ThreadPool& pool) noexcept {
  int64_t blocks = 0;
  for (Step& step : steps) {
    step.first_block = blocks;
    if (step.to.form != Form::kEmpty) blocks += CeilDiv(step.to.header.outputs(), step.block);
  }
  const auto join = [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      Step& step = *(std::ranges::upper_bound(steps, block, {}, &Step::first_block) - 1);
      TakeBlock(step, (block - step.first_block) * step.block);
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
  if (Moves(step)) {
    std::swap(total.data, step.fresh);
    std::swap(total.spills, step.fresh_spills);
  }
  total.tally = std::move(step.to);
}

absl::Status Join(absl::Span<const Addend> addends, Total& total, cpu::ThreadPool& pool) {
  Step step{.from = &total, .to = total.tally};
  for (const Addend& addend : addends) {
    TR_ASSIGN_OR_RETURN(step.to, step.to.With(addend, "a contribution"));
    step.addends.push_back(&addend);
  }
  TR_RETURN_IF_ERROR(Allocate(step));
  Take({&step, 1}, pool);
  Settle(step, total);
  total.tally.spill_bytes = total.spills.bytes();
  return absl::OkStatus();
}

absl::StatusOr<Outcome> Read(const Total& total, Wanted wanted, cpu::ThreadPool& pool,
                             Reading reading) {
  const StateHeader& header = total.tally.header;
  const bool empty = total.tally.form == Form::kEmpty;
  Outcome outcome;
  if (empty) {
    TR_ASSIGN_OR_RETURN(outcome, Finish(State{header}, wanted, {&pool}));
  } else if (wanted.output && header.order) {
    TR_ASSIGN_OR_RETURN(outcome,
                        FinishOrder(header, {total.data.data(), total.tally.count}, {&pool}));
  } else if (wanted.output) {
    TR_ASSIGN_OR_RETURN(outcome.output, ReadOutput(total, pool, reading.first_output));
    if (header.binned) outcome.second_output = EdgesOf(header);
  }
  if (outcome.output && reading.whole && CanRoundToWhole(header)) {
    TR_ASSIGN_OR_RETURN(outcome.output,
                        MakeWhole(*std::move(outcome.output), total, reading.first_output));
  }
  if (wanted.state && !empty) {
    TR_ASSIGN_OR_RETURN(outcome.state, ReadState(total));
  }
  return outcome;
}

}  // namespace tensorreduce::running
