#include "kernels/running/addend.h"

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/recount.h"
#include "kernels/cpu/schedule.h"
#include "kernels/ops/recount.h"
#include "kernels/state/sums.h"

namespace tensorreduce::running {
namespace {

// Reducing an input first takes less than this for each output, in partials and cells. So few
// elements are never split, so their plans need no scratch memory.
constexpr int64_t kMaxElementBytes = 128;

// Calls `visit(layout, position)` for boxes of the view that together make the outputs
// [first, end). A box's own outputs start at `position`.
void ForEachBox(const Addend& addend, int64_t first, int64_t end,
                absl::FunctionRef<void(const Layout&, int64_t)> visit) {
  const View& view = *addend.elements;
  const DimMask reduced = addend.header.footprint.reduced;
  while (first < end) {
    Extents origin(view.rank(), 0);
    Extents shape = view.shape();
    int64_t outputs = 1;
    int64_t step = 1;
    for (int d = view.rank() - 1; d >= 0; --d) {
      if ((reduced >> d & 1) != 0) continue;
      const int64_t size = view.shape()[d];
      origin[d] = first / step % size;
      // It goes on along a dim only if it has all of those within it.
      shape[d] = outputs < step ? 1 : std::min(size - origin[d], (end - first) / step);
      outputs *= shape[d];
      step *= size;
    }
    visit(NormalizeReduction(view.Box(origin, shape), reduced, addend.numbering), first);
    first += outputs;
  }
}

bool IsRowMajor(const View& view) {
  const Extents strides = RowMajorStrides(view.shape());
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape()[d] > 1 && view.strides()[d] != strides[d]) return false;
  }
  return true;
}

template <typename Element>
void Copy(const Dims& dims, size_t dim, const Element* from, Element* to) {
  const auto [size, stride, step] = dims[dim];
  for (int64_t i = 0; i < size; ++i) {
    if (dim == 0) {
      to[i * step] = from[i * stride];
    } else {
      Copy(dims, dim - 1, from + i * stride, to + i * step);
    }
  }
}

}  // namespace

Addend Addend::For(const ReduceJob& job, double weight) {
  const View& input = job.input();
  if (input.size() == 0 || job.header().order) return AsCells(job, weight);
  const int64_t span = std::max(input.span_end() - input.span_begin(), input.size());
  const bool few = span / job.header().outputs() <= kMaxElementBytes / SizeOf(input.dtype());
  return few ? AsElements(job, weight) : AsCells(job, weight);
}

Addend Addend::AsCells(const ReduceJob& job, double weight) {
  return {.header = job.header(), .count = job.count(), .weight = weight};
}

Addend Addend::AsElements(const ReduceJob& job, double weight) {
  Addend addend = AsCells(job, weight);
  if (addend.count == 0) return addend;
  addend.elements = job.input().WithoutPrefix(job.input().span_begin());
  addend.row_major = IsRowMajor(job.input());
  addend.numbering = job.numbering();
  return addend;
}

Addend Addend::Dense(StateHeader header, double weight, const std::byte* data) {
  header.uneven = false;
  if (header.outputs() == 0) return {.header = header, .weight = weight};
  return {.header = header,
          .count = 1,
          .weight = InfoOf(header.op).Has(kWeighted) ? weight : 1,
          .elements = View::Dense(header.dtype, header.footprint.kept_shape),
          .row_major = true,
          .data = data};
}

int64_t Addend::bytes() const {
  if (elements) return elements->span_end() * SizeOf(header.dtype);
  return count == 0 ? 0 : SaturatingBytes(header.outputs(), header.cell_bytes(count));
}

void Addend::Join(Joining joining, int64_t first, int64_t outputs) const {
  const CellOps ops = header.cell_ops();
  if (!elements) return ops.join(joining, data + first * ops.bytes, 0, outputs);
  cpu::ThreadPool this_thread(1);
  ForEachBox(*this, first, first + outputs, [&](Layout layout, int64_t position) {
    layout.output_offset += position - first;
    const Plan plan = PlanReduction(header.SpecFor(count), layout, Sink::kJoined, Machine{});
    cpu::Run(plan, data, nullptr, &joining, nullptr, this_thread);
  });
}

void Addend::AddTo(std::byte* pairs, Terms& terms, int64_t first, int outputs) const {
  const int slots = outputs * header.pairs_per_cell();
  if (!elements)
    return AddBlock(pairs, terms, data + first * header.cell_bytes(),
                    (*spills)[first / kBlockOutputs], weight, slots);

  std::array<Pair, 2 * kBlockOutputs> own;
  std::array<int64_t, 1 + kBlockOutputs> doubts;
  Joining joining = header.MakeJoining();
  joining.cells = reinterpret_cast<std::byte*>(own.data());
  joining.doubts = {doubts.data(), kBlockOutputs};
  Spills leftovers;
  leftovers.Resize(outputs);
  cpu::ThreadPool this_thread(1);
  ForEachBox(*this, first, first + outputs, [&](Layout layout, int64_t position) {
    layout.output_offset += position - first;
    const Plan plan = PlanReduction(header.SpecFor(count), layout, Sink::kJoined, Machine{});
    cpu::Run(plan, data, nullptr, &joining, nullptr, this_thread);
    std::vector<int64_t> records(doubts[0] * (1 + Places::For(plan.spec).count));
    cpu::RecordDoubts(plan, data, absl::MakeConstSpan(doubts).subspan(1, doubts[0]), records.data(),
                      this_thread);
    AddRecords(header, Places::For(plan.spec), records, std::identity(), leftovers);
  });
  Terms own_terms;
  AddLeftovers(joining.cells, own_terms, leftovers[0]);
  AddBlock(pairs, terms, joining.cells, own_terms, weight, slots);
}

void Addend::Gather(int64_t first, int64_t outputs, std::byte* to) const {
  ForEachBox(*this, first, first + outputs, [&](const Layout& layout, int64_t position) {
    VisitDType(header.dtype, [&]<typename T>(TypeTag<T>) {
      using Bits = UnsignedOfSize<sizeof(T)>;
      Copy(layout.kept, layout.kept.size() - 1, reinterpret_cast<const Bits*>(data) + layout.offset,
           reinterpret_cast<Bits*>(to) + layout.output_offset + (position - first));
    });
  });
}

Scalar ReduceAll(const View& view, const std::byte* data, const Reduction& reduction,
                 cpu::ThreadPool& pool) {
  const ReduceJob job = ReduceJob::Create(view, reduction).value();
  const Plan plan = job.MakePlan(Machine{});
  const HostBytes scratch(plan.scratch_bytes);
  alignas(double) std::array<std::byte, sizeof(double)> result{};
  Joining joining = job.header().MakeJoining();
  joining.results = result.data();
  cpu::Run(plan, data, nullptr, &joining, scratch.data(), pool);
  return Scalar::Load(job.output_dtype(), result.data());
}

}  // namespace tensorreduce::running
