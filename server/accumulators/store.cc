#include "server/accumulators/store.h"

#include <algorithm>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "kernels/state_format.h"
#include "server/accumulators/schema.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

using Blob = Database::Blob;
using Row = Database::Row;

// The outputs in a row of `chunks`. Rows are replaced by their first output, so this is part of
// the schema.
constexpr int64_t kChunkOutputs = 1 << 17;

constexpr std::string_view kDeleteAccumulator = "DELETE FROM accumulators WHERE name = ?";
constexpr std::string_view kAddGeneration = "INSERT INTO generations VALUES (?, ?, 0)";

std::string_view Bytes(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

int64_t Checksum(std::string_view bytes) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
}

absl::Status SaveTensor(Database& database, const Batch& batch, int64_t position,
                        cpu::ThreadPool& pool) {
  const running::Step& step = batch.steps()[position];
  const running::Tally& tally = step.to;
  const std::string header(EncodeState(State{tally.header}));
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

absl::StatusOr<running::Total> LoadTotal(Database& database, std::string_view token, Row row) {
  const absl::StatusOr<State> state = DecodeState(absl::Cord(row.Bytes(2)), "header");
  const int64_t form = row.Integer(3);
  if (!state.ok() || form < 0 || form > static_cast<int64_t>(running::Form::kCells))
    return absl::DataLossError("a tensor's header is damaged");
  running::Total total{{.header = state->header,
                        .form = static_cast<running::Form>(form),
                        .count = row.Integer(4),
                        .weight = row.Real(5)}};
  TR_ASSIGN_OR_RETURN(total.data, running::AllocateLarge(total.tally.bytes()));
  int64_t filled = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT checksum, data FROM chunks WHERE generation = ? AND position = ? "
      "ORDER BY first_output",
      {token, row.Integer(0)}, [&](Row chunk) {
        const std::string_view data = chunk.Bytes(1);
        if (chunk.Integer(0) != Checksum(data) || std::ssize(data) > total.data.size() - filled)
          return absl::DataLossError("a chunk of its state is damaged");
        std::memcpy(total.data.data() + filled, data.data(), data.size());
        filled += std::ssize(data);
        return absl::OkStatus();
      }));
  if (filled != total.data.size()) return absl::DataLossError("a chunk of its state is missing");
  return total;
}

absl::StatusOr<Generation> LoadGeneration(Database& database, std::string_view token) {
  Generation generation{.token = std::string(token)};
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT id, digest FROM contributions WHERE generation = ?", {token}, [&](Row row) {
        absl::uint128& digest = generation.digests[row.Bytes(0)];
        if (row.Bytes(1).size() != sizeof digest) return absl::DataLossError("an id is damaged");
        std::memcpy(static_cast<void*>(&digest), row.Bytes(1).data(), sizeof digest);
        return absl::OkStatus();
      }));
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT position, key, header, form, count, weight FROM tensors WHERE generation = ? "
      "ORDER BY position",
      {token}, [&](Row row) -> absl::Status {
        TR_ASSIGN_OR_RETURN(running::Total total, LoadTotal(database, token, row));
        generation.members.push_back({std::string(row.Bytes(1)), std::move(total)});
        return absl::OkStatus();
      }));
  generation.CountBytes();
  return generation;
}

absl::Status LoadGenerations(Database& database, Contents& contents) {
  TR_RETURN_IF_ERROR(
      database.Query("SELECT token, closed FROM generations WHERE accumulator = ?",
                     {contents.definition.name}, [&](Row row) -> absl::Status {
                       Generation& generation =
                           row.Integer(1) != 0 ? contents.previous.emplace() : contents.current;
                       TR_ASSIGN_OR_RETURN(generation, LoadGeneration(database, row.Bytes(0)));
                       return absl::OkStatus();
                     }));
  if (contents.current.token.empty()) return absl::DataLossError("it has no current generation");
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
  const int64_t micros = absl::ToUnixMicros(now);
  // A full disk mustn't keep the rest from being read.
  database_.Run("DELETE FROM accumulators WHERE expire_micros <= ?", {micros}).IgnoreError();
  std::vector<Contents> all;
  TR_RETURN_IF_ERROR(database_.Query(
      "SELECT name, reduction, create_micros, expire_micros FROM accumulators "
      "WHERE expire_micros IS NULL OR expire_micros > ?",
      {micros}, [&](Row row) {
        Contents& contents = all.emplace_back();
        contents.definition = {std::string(row.Bytes(0)), std::string(row.Bytes(1)),
                               absl::FromUnixMicros(row.Integer(2))};
        if (!row.IsNull(3)) contents.definition.expire_time = absl::FromUnixMicros(row.Integer(3));
        const absl::Status status = LoadGenerations(database_, contents);
        return absl::Status(status.code(), absl::StrFormat("can't read %s: %s",
                                                           Quoted(row.Bytes(0)), status.message()));
      }));
  return all;
}

absl::Status Store::Create(const Definition& definition, std::string_view token) {
  Database::Value expiry = nullptr;
  if (definition.expire_time != absl::InfiniteFuture())
    expiry = absl::ToUnixMicros(definition.expire_time);
  return Write([&] {
    TR_RETURN_IF_ERROR(database_.Run(kDeleteAccumulator, {definition.name}));
    TR_RETURN_IF_ERROR(database_.Run("INSERT INTO accumulators VALUES (?, ?, ?, ?)",
                                     {definition.name, Blob{definition.reduction},
                                      absl::ToUnixMicros(definition.create_time), expiry}));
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
    for (const Contribution* contribution : batch.contributions()) {
      TR_RETURN_IF_ERROR(
          database_.Run("INSERT INTO contributions VALUES (?, ?, ?)",
                        {batch.token(), Blob{contribution->id},
                         Blob{Bytes(&contribution->digest, sizeof contribution->digest)}}));
    }
    for (int64_t position = 0; position < std::ssize(batch.steps()); ++position)
      TR_RETURN_IF_ERROR(SaveTensor(database_, batch, position, pool));
    return absl::OkStatus();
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
  failure_ = {
      own.status.code(),
      absl::StrFormat("can't write to --state-dir, so nothing changed: %s", own.status.message())};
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
  // Gives back the disk that the attempt filled.
  if (!status.ok()) database_.Run("PRAGMA wal_checkpoint(TRUNCATE)").IgnoreError();
  return status;
}

}  // namespace tensorreduce::accumulators
