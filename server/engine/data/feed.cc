#include "server/engine/data/feed.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "kernels/jobs/piecewise_order.h"
#include "kernels/jobs/piecewise_reduction.h"
#include "kernels/jobs/piecewise_scan.h"
#include "server/engine/stopwatch.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

// When the jobs of one piece take longer than this, other calls get a turn between them.
constexpr double kTurnSeconds = 0.1;
constexpr int64_t kQuickElements = int64_t{1} << 24;

// The piece in a buffer that starts at byte `begin` of its own.
Piece From(Piece piece, int64_t begin) {
  piece.view = piece.view.WithoutPrefix(begin / SizeOf(piece.view.dtype()));
  return piece;
}

}  // namespace

class Feed::Runner {
 public:
  Runner(Feed& feed, const Call& call, const Emit& emit)
      : feed_(feed), source_(*feed.input_->source), call_(call), emit_(emit) {
    for (std::unique_ptr<PieceWork>& work : feed.works_) jobs_.push_back({std::move(work)});
    feed.operands_.resize(jobs_.size());
  }

  absl::StatusOr<std::vector<Fed>> Run() {
    // A run whose jobs have all failed stops with an error that each of them overrides.
    if (const absl::Status status = AddPieces(); !AllFailed()) TR_RETURN_IF_ERROR(status);
    std::vector<Fed> results;
    results.reserve(jobs_.size());
    for (Job& job : jobs_) TR_RETURN_IF_ERROR(Finish(job, results.emplace_back()));
    return results;
  }

 private:
  struct Job {
    // Null once it has failed.
    std::unique_ptr<PieceWork> work;
    absl::Status failure;
    absl::Cord output;
    double seconds = 0;
    // The piece in hand, if the job has operands.
    std::optional<Piece> piece = std::nullopt;
  };
  using Stage = absl::FunctionRef<absl::StatusOr<const std::byte*>(Lease&)>;

  using UseStaged = absl::FunctionRef<absl::Status(const Piece&, Stage)>;

  absl::Status AddPieces() {
    resident_ = source_.traits().resident;
    const auto rereads = [](const Job& job) { return job.work && job.work->rereads(); };
    const bool again =
        resident_ == nullptr && !feed_.buffered_ && std::ranges::any_of(jobs_, rereads);
    Buffer buffer;
    if (feed_.buffered_) {
      const ByteRange range = RangeOf(feed_.input_->view);
      TR_ASSIGN_OR_RETURN(buffer, feed_.backend_->Allocate(range.size()));
      Stopwatch stopwatch;
      TR_RETURN_IF_ERROR(Upload(source_, range, call_, *feed_.backend_, buffer.get()));
      upload_seconds_ = stopwatch.Lap();
      resident_ = buffer.get();
      resident_begin_ = range.begin;
    }
    if (again) source_.StartReads();
    if (!std::ranges::all_of(jobs_, rereads))
      TR_RETURN_IF_ERROR(
          Read(feed_.pieces_, [&](const Piece& piece, Stage stage) { return Add(piece, stage); }));
    for (Job& job : jobs_) {
      if (rereads(job)) TR_RETURN_IF_ERROR(Reread(job));
    }
    return again ? source_.FinishReads() : absl::OkStatus();
  }

  absl::Status Read(const Pieces& pieces, UseStaged use) {
    for (int64_t i = 0; resident_ != nullptr && i < pieces.count(); ++i)
      TR_RETURN_IF_ERROR(use(From(pieces[i], resident_begin_), [&](Lease&) { return resident_; }));
    if (resident_ != nullptr) return absl::OkStatus();
    return source_.Read(
        pieces.count(), [&](int64_t i) { return RangeOf(pieces[i].view); },
        [&](int64_t i, const absl::Cord& bytes) {
          const Piece piece = pieces[i];
          return use(From(piece, RangeOf(piece.view).begin), [&](Lease& lease) {
            if (!source_.traits().pinned) return lease.Stage(bytes);
            const char* const flat = bytes.TryFlat().value().data();
            return lease.StageInPlace({reinterpret_cast<const std::byte*>(flat), bytes.size()});
          });
        });
  }

  absl::Status BringOperands(Job& job, const Piece& piece) {
    const auto& [feed, shaped] = feed_.operands_[&job - jobs_.data()];
    if (feed == nullptr) return absl::OkStatus();
    TR_ASSIGN_OR_RETURN(job.piece.emplace(piece).operands, feed->For(shaped, piece, call_));
    return absl::OkStatus();
  }

  // An error of the job's own fails it alone.
  absl::Status Reread(Job& job) {
    absl::Status of_input;
    Stopwatch stopwatch;
    const absl::Status status =
        job.work->Reread([&](const Pieces& pieces, PieceWork::UsePiece use) {
          absl::Status of_job;
          absl::Status read = Read(pieces, [&](const Piece& piece, Stage stage) -> absl::Status {
            TR_RETURN_IF_ERROR(of_job = BringOperands(job, piece));
            const std::unique_ptr<Lease> lease = feed_.backend_->Acquire();
            TR_RETURN_IF_ERROR(call_.Check());
            TR_ASSIGN_OR_RETURN(const std::byte* const buffer, stage(*lease));
            TR_RETURN_IF_ERROR(of_job = use(*lease, job.piece ? *job.piece : piece, buffer));
            return lease->Wait();
          });
          if (of_job.ok()) of_input = read;
          return read;
        });
    job.seconds += stopwatch.Lap();
    if (of_input.ok()) Record(job, status);
    return of_input;
  }

  // Runs jobs from `next` on under one lease, until they are done or its turn is up.
  absl::Status TakeTurn(const Piece& piece, Stage stage, size_t& next) {
    Stopwatch stopwatch;
    const std::unique_ptr<Lease> lease = feed_.backend_->Acquire();
    queue_seconds_ += stopwatch.Lap();
    TR_RETURN_IF_ERROR(call_.Check());
    TR_ASSIGN_OR_RETURN(const std::byte* const buffer, stage(*lease));
    upload_seconds_ += stopwatch.Lap();
    SharedPass shared = feed_.shared_;
    for (double held = 0; next < jobs_.size() && held < kTurnSeconds; ++next) {
      Job& job = jobs_[next];
      const bool had_run = shared.has_run();
      if (job.work && !job.work->rereads())
        Record(job, job.work->Add(*lease, job.piece ? *job.piece : piece, buffer, shared));
      // A GPU would otherwise take many long jobs in no time at all.
      if (piece.view.size() > kQuickElements) TR_RETURN_IF_ERROR(lease->Wait());
      const double seconds = stopwatch.Lap();
      job.seconds += seconds;
      // The jobs that a shared pass serves must follow it under the same lease.
      if (shared.has_run() == had_run) held += seconds;
    }
    TR_RETURN_IF_ERROR(lease->Wait());
    upload_seconds_ += stopwatch.Lap();
    return absl::OkStatus();
  }

  absl::Status Add(const Piece& piece, Stage stage) {
    Stopwatch bringing;
    for (Job& job : jobs_) {
      if (job.work && !job.work->rereads()) Record(job, BringOperands(job, piece));
    }
    upload_seconds_ += bringing.Lap();
    for (size_t next = 0; next < jobs_.size();) TR_RETURN_IF_ERROR(TakeTurn(piece, stage, next));
    for (Job& job : jobs_) {
      if (!job.work) continue;
      Stopwatch stopwatch;
      const absl::StatusOr<absl::Cord> output = job.work->TakeOutput();
      job.seconds += stopwatch.Lap();
      Record(job, output.status());
      if (output.ok()) TR_RETURN_IF_ERROR(Deliver(job, *output));
    }
    return AllFailed() ? absl::AbortedError("no job is left") : absl::OkStatus();
  }

  absl::Status Finish(Job& job, Fed& fed) {
    Stopwatch stopwatch;
    fed.outcome = job.work ? job.work->Finish() : job.failure;
    job.work.reset();
    fed.queue_seconds = queue_seconds_;
    fed.upload_seconds = upload_seconds_;
    fed.compute_seconds = job.seconds + stopwatch.Lap();
    if (!fed.outcome.ok() || !fed.outcome->output) return absl::OkStatus();
    absl::Cord& bytes = fed.outcome->output->data;
    TR_RETURN_IF_ERROR(Deliver(job, bytes));
    bytes = std::move(job.output);
    return absl::OkStatus();
  }

  absl::Status Deliver(Job& job, const absl::Cord& bytes) {
    if (bytes.empty()) return absl::OkStatus();
    if (emit_) return emit_(static_cast<int>(&job - jobs_.data()), bytes);
    job.output.Append(bytes);
    return absl::OkStatus();
  }

  void Record(Job& job, const absl::Status& status) {
    if (status.ok()) return;
    job = {.failure = status};
    ++failed_;
  }
  bool AllFailed() const { return failed_ == jobs_.size(); }

  Feed& feed_;
  Source& source_;
  const Call& call_;
  const Emit& emit_;
  std::vector<Job> jobs_;
  // The input in the backend's memory, from this byte of its buffer on, if it is there.
  const std::byte* resident_ = nullptr;
  int64_t resident_begin_ = 0;
  size_t failed_ = 0;
  double queue_seconds_ = 0;
  double upload_seconds_ = 0;
};

Feed::Feed(Input& input, Backend& backend, absl::FunctionRef<Pieces(int64_t)> cut)
    : input_(&input), backend_(&backend), pieces_(cut(kNoLimit)) {
  const Source::Traits traits = input.source->traits();
  if (traits.resident != nullptr) return;
  Pieces bounded = input.span().size() <= traits.piece_bytes ? pieces_ : cut(traits.piece_bytes);
  buffered_ = !(traits.seeks ? bounded.disjoint() : bounded.ascending());
  if (!buffered_) pieces_ = std::move(bounded);
}

Feed Feed::ForReductions(Input& input, std::vector<ReduceJob> jobs, Backend& backend,
                         absl::Span<OperandFeed* const> operands) {
  const bool resident = input.source->traits().resident != nullptr;
  Feed feed(input, backend, [&](int64_t bytes) {
    return CutForReductions(input.view, jobs, backend, bytes, resident);
  });
  const auto rereads = [&](const ReduceJob& job) { return MustReread(job, feed.pieces_); };
  if (!input.source->traits().seeks && std::ranges::any_of(jobs, rereads)) {
    feed.buffered_ = feed.holds_for_rereading_ = true;
    feed.pieces_ = CutForReductions(input.view, jobs, backend, kNoLimit, /*resident=*/true);
  }
  feed.shared_ = SharedPass(jobs);
  for (size_t i = 0; i < operands.size(); ++i)
    feed.operands_.push_back(
        {jobs[i].operands().any() ? operands[i] : nullptr, jobs[i].operands()});
  for (ReduceJob& job : jobs)
    feed.works_.push_back(ReduceInPieces(std::move(job), feed.pieces_, backend));
  return feed;
}

Feed Feed::ForScan(Input& input, ScanJob job, Backend& backend) {
  Feed feed(input, backend, [&](int64_t bytes) { return CutForScan(job, bytes); });
  feed.works_.push_back(ScanInPieces(std::move(job), feed.pieces_, backend));
  return feed;
}

MemoryNeed Feed::need(bool emits) const {
  const Source& source = *input_->source;
  MemoryNeed need;
  if (buffered_) {
    const ByteRange range = RangeOf(input_->view);
    need = source.NeedFor(RangesIn(source, range)) + MemoryNeed{.backend = range.size()};
  } else if (source.traits().resident == nullptr) {
    const bool again = std::ranges::any_of(works_, &PieceWork::rereads);
    need = source.NeedFor(again ? kNoLimit : pieces_.count());
  }
  need += {.backend = shared_.BytesFor(pieces_.shape(), backend_->device_bytes() > 0)};
  const OperandFeed* last = nullptr;
  for (const auto& [feed, shaped] : operands_) {
    if (feed != nullptr && std::exchange(last, feed) != feed)
      need += feed->NeedFor(shaped, pieces_);
  }
  for (const std::unique_ptr<PieceWork>& work : works_)
    need += work->need() + MemoryNeed{.host = emits ? 0 : work->early_bytes()};
  return need;
}

absl::StatusOr<std::vector<Fed>> Feed::Run(const Call& call, const Emit& emit) {
  return Runner(*this, call, emit).Run();
}

}  // namespace tensorreduce
