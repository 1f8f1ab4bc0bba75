// Brings one input to the backend, once, for any number of jobs.
//
// The input goes a piece at a time, and a lease is held for one piece. Where its source can't give
// the pieces in their order, or they interleave, it is first buffered whole in the backend's
// memory.
//
//   Feed feed = Feed::ForReductions(input, {job}, backend);
//   TR_RETURN_IF_ERROR(call.Reserve(feed.need()));
//   TR_ASSIGN_OR_RETURN(std::vector<Fed> results, feed.Run(call));

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_FEED_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_FEED_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/jobs/piece_work.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/jobs/scan_job.h"
#include "kernels/runtime/backend.h"
#include "kernels/state/outcome.h"
#include "server/engine/call.h"
#include "server/engine/data/input.h"
#include "server/engine/data/operand_feed.h"

namespace tensorreduce {

// What became of one job. All jobs of a feed share the first two times.
struct Fed {
  absl::StatusOr<Outcome> outcome;
  double queue_seconds = 0;
  double upload_seconds = 0;
  // With the outcome's download_seconds.
  double compute_seconds = 0;
};

class Feed {
 public:
  // Takes the next bytes of a job's output.
  using Emit = std::function<absl::Status(int job, const absl::Cord& bytes)>;

  // The jobs are of the input's view. `input` and `backend` must outlive the feed.
  // So must the operands, which are those of each job if any has some. The caller reads those that
  // are streamed before the run, and finishes them after it.
  static Feed ForReductions(Input& input, std::vector<ReduceJob> jobs, Backend& backend,
                            absl::Span<OperandFeed* const> operands = {});
  static Feed ForScan(Input& input, ScanJob job, Backend& backend);

  // While it runs, with the outputs and states that it returns. `emits` says that Run gets an Emit.
  MemoryNeed need(bool emits = false) const;

  // A job that reads its input more than once makes it hold a stream whole.
  bool holds_for_rereading() const { return holds_for_rereading_; }

  // A job fails alone; a failure of the input, the call or `emit` fails the run. With `emit`, the
  // outcomes' outputs have their views but no bytes. Call it once.
  absl::StatusOr<std::vector<Fed>> Run(const Call& call, const Emit& emit = nullptr);

 private:
  class Runner;
  // One job's. The feed is null if it has none.
  struct JobOperands {
    OperandFeed* feed = nullptr;
    Operands shaped;
  };

  // `cut` gives pieces that span at most so many bytes.
  Feed(Input& input, Backend& backend, absl::FunctionRef<Pieces(int64_t bytes)> cut);

  Input* input_;
  Backend* backend_;
  Pieces pieces_;
  bool buffered_ = false;
  bool holds_for_rereading_ = false;
  std::vector<std::unique_ptr<PieceWork>> works_;
  std::vector<JobOperands> operands_;
  // Never run itself: each turn on a lease has a copy.
  SharedPass shared_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_FEED_H_
