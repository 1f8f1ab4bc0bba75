#include "kernels/running/stack.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "kernels/cpu/order/run.h"
#include "kernels/jobs/order_job.h"
#include "kernels/running/total.h"
#include "kernels/running/whole.h"
#include "tensor/status_macros.h"

namespace tensorreduce::running {
namespace {

// A slab stays in a core's caches while it is reduced, and each of its rows is worth a read.
constexpr int64_t kSlabBytes = 4 << 20;
constexpr int64_t kMostRowBytes = 128 << 10;
// For a slab's cells, spills and results.
constexpr int64_t kWorkBytes = 16 << 20;
// Keeps the rows out of each other's sets of the cache.
constexpr int64_t kSkewBytes = 64;

int64_t RowBytes(int64_t inputs) {
  const auto share = static_cast<uint64_t>(kSlabBytes / std::max<int64_t>(inputs, 1));
  return std::clamp(static_cast<int64_t>(std::bit_floor(share)), kSlabAlignment, kMostRowBytes);
}

// The same elements of every input, as rows.
struct Slab {
  int64_t rows() const { return view.shape()[0]; }
  int64_t outputs() const { return view.shape()[1]; }
  std::byte* Row(int64_t i) const { return data + i * view.strides()[0] * SizeOf(view.dtype()); }

  View view;
  std::byte* data;
  int64_t first_output;
};

absl::StatusOr<Tensor> Fold(const Slab& slab, const Reduction& reduction,
                            absl::Span<const double> weights, bool whole) {
  TR_ASSIGN_OR_RETURN(
      const ReduceJob job,
      ReduceJob::Create(View::Dense(slab.view.dtype(), {slab.outputs()}), reduction));
  std::vector<Addend> addends;
  addends.reserve(slab.rows());
  for (int64_t i = 0; i < slab.rows(); ++i)
    addends.push_back(Addend::Dense(job.header(), weights[i], slab.Row(i)));
  cpu::ThreadPool this_thread(1);
  Total total{{job.header()}};
  TR_RETURN_IF_ERROR(Join(addends, total, this_thread));
  const absl::StatusOr<Outcome> outcome = Read(total, {}, this_thread, {whole, slab.first_output});
  if (!outcome.ok()) return outcome.status();
  return outcome->output.value();
}

// The true value of result i of a slab of integers.
void SortColumn(const Slab& slab, Ranking ranking, absl::Span<const double> q, int64_t i,
                HostSum& dividend, HostSum& divisor) {
  const DType dtype = slab.view.dtype();
  std::vector<Int128> column(slab.rows());
  for (int64_t row = 0; row < slab.rows(); ++row)
    column[row] = Scalar::Load(dtype, slab.Row(row) + i % slab.outputs() * SizeOf(dtype)).integer();
  std::sort(column.begin(), column.end());
  const auto element = [&](int64_t rank) { return Dyadic::Of(Scalar::Integer(column[rank])); };
  if (ranking.kind == Ranking::Kind::kTrim) {
    for (int64_t rank = ranking.At(0, slab.rows()).lower; rank <= ranking.At(1, slab.rows()).upper;
         ++rank) {
      dividend.Add(element(rank));
      divisor.Add(Dyadic::Of(1.0));
    }
    return;
  }
  const Rank rank =
      Ranking{.method = ranking.method, .q = q[i / slab.outputs()]}.At(0, slab.rows());
  dividend.Add(element(rank.lower));
  dividend.AddProduct(Dyadic::Of(rank.fraction), element(rank.upper));
  dividend.AddProduct(Dyadic::Of(rank.fraction), -element(rank.lower));
  divisor.Add(Dyadic::Of(1.0));
}

absl::StatusOr<Tensor> Select(const Slab& slab, Reduction reduction, bool whole) {
  reduction.elementwise = false;
  reduction.dims = {0};
  TR_ASSIGN_OR_RETURN(const ReduceJob job, ReduceJob::Create(slab.view, reduction));
  const OrderTask task = TaskFor(job);
  HostBytes bytes(job.size().output_bytes);
  cpu::ThreadPool this_thread(1);
  cpu::Select(task, slab.data, bytes.data(), this_thread);
  Tensor results{View::Dense(job.output_dtype(), job.output_shape()), std::move(bytes).ToCord()};
  if (!whole || !CanRoundToWhole(job.header())) return results;
  const auto quotient = [&](int64_t i, HostSum& dividend, HostSum& divisor) {
    SortColumn(slab, std::get<Selection>(task.what).ranking, job.header().order->q, i, dividend,
               divisor);
  };
  return RoundToWhole(std::move(results), job.header(), quotient, slab.first_output);
}

class StackReducer {
 public:
  StackReducer(const Stack& stack, absl::Span<const Reduction> reductions, bool whole)
      : stack_(stack),
        reductions_(reductions),
        whole_(whole),
        size_(SizeOf(stack.view.dtype())),
        rows_(std::ssize(stack.weights)),
        step_(RowBytes(rows_) / size_) {}

  absl::StatusOr<std::vector<Tensor>> Run(cpu::ThreadPool& pool) && {
    for (const Reduction& reduction : reductions_) {
      TR_ASSIGN_OR_RETURN(const ReduceJob job, ReduceJob::Create(stack_.view, reduction));
      const bool rounds = whole_ && CanRoundToWhole(job.header());
      const DType dtype = rounds ? stack_.view.dtype() : job.output_dtype();
      TR_ASSIGN_OR_RETURN(outputs_.emplace_back(),
                          AllocateLarge(SaturatingBytes(job.size().elements, SizeOf(dtype))));
      results_.push_back({View::Dense(dtype, job.output_shape())});
    }
    absl::Mutex mutex;
    absl::Status status;
    pool.ForEachRange(CeilDiv(stack_.view.size(), step_), [&](int64_t begin, int64_t end) {
      absl::Status own;
      try {
        own = RunSlabs(begin, end);
      } catch (const std::bad_alloc&) {
        own = absl::ResourceExhaustedError("out of memory");
      }
      const absl::MutexLock lock(mutex);
      status.Update(own);
    });
    TR_RETURN_IF_ERROR(status);
    for (size_t i = 0; i < results_.size(); ++i) results_[i].data = std::move(outputs_[i]).ToCord();
    return std::move(results_);
  }

 private:
  absl::Status RunSlabs(int64_t begin, int64_t end) const {
    const int64_t all = stack_.view.size();
    const int64_t pitch = std::min(step_, all) + kSkewBytes / size_;
    const HostBytes room(rows_ * pitch * size_);
    for (int64_t first = begin * step_; first < end * step_; first += step_) {
      const int64_t count = std::min(step_, all - first);
      const Slab slab{View::Dense(stack_.view.dtype(), {rows_, pitch}).Box({0, 0}, {rows_, count}),
                      room.data(), first};
      for (int64_t row = 0; row < rows_; ++row) {
        TR_RETURN_IF_ERROR(
            stack_.read(row, first * size_, {slab.Row(row), static_cast<size_t>(count * size_)}));
      }
      for (size_t i = 0; i < reductions_.size(); ++i) {
        const Reduction& reduction = reductions_[i];
        TR_ASSIGN_OR_RETURN(const Tensor some, InfoOf(reduction.op).Has(kOrders)
                                                   ? Select(slab, reduction, whole_)
                                                   : Fold(slab, reduction, stack_.weights, whole_));
        // Several quantiles lie along a first dim.
        const int64_t each = SizeOf(some.view.dtype());
        for (int64_t place = 0; place < some.view.size() / count; ++place) {
          CopyCord(some.data.Subcord(place * count * each, count * each),
                   outputs_[i].data() + (place * all + first) * each);
        }
      }
    }
    return absl::OkStatus();
  }

  const Stack& stack_;
  const absl::Span<const Reduction> reductions_;
  const bool whole_;
  const int64_t size_;
  const int64_t rows_;
  // The outputs of a slab.
  const int64_t step_;
  std::vector<HostBytes> outputs_;
  std::vector<Tensor> results_;
};

}  // namespace

bool CanStack(Op op) { return !InfoOf(op).Has(kGivesIndex) && op != Op::kHistogram; }

int64_t StackScratchBytes(int64_t inputs) {
  return inputs * (RowBytes(inputs) + kSkewBytes + int64_t{sizeof(Addend)}) + kWorkBytes;
}

absl::StatusOr<std::vector<Tensor>> ReduceStack(const Stack& stack,
                                                absl::Span<const Reduction> reductions, bool whole,
                                                cpu::ThreadPool& pool) {
  return StackReducer(stack, reductions, whole).Run(pool);
}

}  // namespace tensorreduce::running
