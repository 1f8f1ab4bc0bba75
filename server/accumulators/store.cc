#include "server/accumulators/store.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/state_format.h"
#include "server/accumulators/checksums.h"
#include "server/accumulators/load.h"
#include "server/accumulators/schema.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

using Blob = Database::Blob;

// The outputs in a row of `chunks`. Rows are replaced by their first output, so this is part of
// the schema.
constexpr int64_t kChunkOutputs = 1 << 17;

constexpr std::string_view kDeleteAccumulator = "DELETE FROM accumulators WHERE name = ?";
constexpr std::string_view kAddGeneration = "INSERT INTO generations VALUES (?, ?, 0, 0, 0)";

// Adds to `checksum` that of the row in `tensors`.
absl::Status SaveTensor(Database& database, const Batch& batch, int64_t position,
                        cpu::ThreadPool& pool, int64_t& checksum) {
  const running::Step& step = batch.steps()[position];
  const running::Tally& tally = step.to;
  const std::string header(EncodeState(State{tally.header}));
  checksum += Checksum(position, batch.key(position), header, tally);
  TR_RETURN_IF_ERROR(
      database.Run("INSERT INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                   "form = excluded.form, count = excluded.count, weight = excluded.weight",
                   {batch.token(), position, Blob{batch.key(position)}, Blob{header},
                    static_cast<int64_t>(tally.form), tally.count, tally.weight}));
  if (tally.form == running::Form::kEmpty) return absl::OkStatus();

  const int64_t outputs = tally.header.outputs();
  const int each = tally.bytes_per_output();
  TR_ASSIGN_OR_RETURN(const HostBytes chunk,
                      running::AllocateLarge(std::min(outputs, kChunkOutputs) * each));
  for (int64_t first = 0; first < outputs; first += kChunkOutputs) {
    const int64_t count = std::min(kChunkOutputs, outputs - first);
    step.Preview(first, count, chunk.data(), pool);
    const std::string_view data = Bytes(chunk.data(), count * each);
    TR_RETURN_IF_ERROR(
        database.Run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                     "checksum = excluded.checksum, data = excluded.data",
                     {batch.token(), position, first, Checksum(data), Blob{data}}));
  }
  return absl::OkStatus();
}

}  // namespace

struct Store::Change {
  absl::FunctionRef<absl::Status()> work;
  absl::Status status = absl::ResourceExhaustedError("out of memory");
};

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder) {
  TR_ASSIGN_OR_RETURN(Database database, OpenDatabase(folder));
  return std::unique_ptr<Store>(new Store(std::move(database)));
}

absl::StatusOr<std::vector<Contents>> Store::Load(absl::Time now) {
  TR_ASSIGN_OR_RETURN(std::vector<Contents> all, LoadUnexpired(database_, now));
  // A full disk mustn't keep the rest from being read.
  database_.Run("DELETE FROM accumulators WHERE expire_micros <= ?", {absl::ToUnixMicros(now)})
      .IgnoreError();
  return all;
}

absl::Status Store::Create(const Definition& definition, std::string_view token) {
  Database::Value expiry = nullptr;
  if (definition.expire_time != absl::InfiniteFuture())
    expiry = absl::ToUnixMicros(definition.expire_time);
  return Write([&] {
    TR_RETURN_IF_ERROR(database_.Run(kDeleteAccumulator, {definition.name}));
    TR_RETURN_IF_ERROR(
        database_.Run("INSERT INTO accumulators VALUES (?, ?, ?, ?, ?)",
                      {definition.name, Blob{definition.reduction},
                       absl::ToUnixMicros(definition.create_time), expiry, Checksum(definition)}));
    return database_.Run(kAddGeneration, {token, definition.name});
  });
}

absl::Status Store::Delete(std::string_view name) {
  return Write([&] { return database_.Run(kDeleteAccumulator, {name}); });
}

absl::Status Store::Reset(std::string_view name, std::string_view next_token) {
  return Write([&] {
    TR_RETURN_IF_ERROR(
        database_.Run("DELETE FROM generations WHERE accumulator = ? AND closed", {name}));
    TR_RETURN_IF_ERROR(
        database_.Run("UPDATE generations SET closed = 1 WHERE accumulator = ?", {name}));
    return database_.Run(kAddGeneration, {next_token, name});
  });
}

absl::Status Store::Save(const Batch& batch, cpu::ThreadPool& pool) {
  return Write([&] {
    int64_t of_contributions = 0;
    int64_t of_tensors = 0;
    for (const Contribution* contribution : batch.contributions()) {
      of_contributions += Checksum(contribution->id, contribution->digest);
      TR_RETURN_IF_ERROR(
          database_.Run("INSERT INTO contributions VALUES (?, ?, ?)",
                        {batch.token(), Blob{contribution->id},
                         Blob{Bytes(&contribution->digest, sizeof contribution->digest)}}));
    }
    for (int64_t position = 0; position < std::ssize(batch.steps()); ++position)
      TR_RETURN_IF_ERROR(SaveTensor(database_, batch, position, pool, of_tensors));
    return database_.Run(
        "UPDATE generations SET contributions_checksum = contributions_checksum + ?, "
        "tensors_checksum = ? WHERE token = ?",
        {of_contributions, of_tensors, batch.token()});
  });
}

absl::Status Store::Write(absl::FunctionRef<absl::Status()> work) {
  Change own{work};
  queue_.Run(own, [this](absl::Span<Change* const> changes) {
    const absl::Status status = Commit(changes);
    // One change that is too large for the disk mustn't fail the others.
    const bool retry = !status.ok() && changes.size() > 1;
    for (Change* change : changes) change->status = retry ? Commit({change}) : status;
  });
  if (own.status.ok()) return absl::OkStatus();
  const absl::MutexLock lock(failure_mutex_);
  failure_ = own.status;
  return failure_;
}

absl::Status Store::TakeFailure() {
  const absl::MutexLock lock(failure_mutex_);
  return std::exchange(failure_, absl::OkStatus());
}

absl::Status Store::Commit(absl::Span<Change* const> changes) {
  absl::Status status = database_.Transact([&] {
    for (const Change* change : changes) TR_RETURN_IF_ERROR(change->work());
    return absl::OkStatus();
  });
  // A commit overwrites what a failed one left in the log. So does emptying the log, which also
  // gives back the disk that the attempt filled.
  const bool clean = status.ok() || database_.Run("PRAGMA wal_checkpoint(TRUNCATE)").ok();
  in_doubt_ = !clean && (in_doubt_ || absl::IsUnknown(status));
  if (status.ok()) return status;
  const char* const effect =
      in_doubt_ ? "and a restart may yet bring the change into effect, so repeat the call"
                : "so nothing changed";
  return {in_doubt_ || absl::IsUnknown(status) ? absl::StatusCode::kUnavailable : status.code(),
          absl::StrFormat("can't write to --state-dir, %s: %s", effect, status.message())};
}

}  // namespace tensorreduce::accumulators
