#include "server/engine/accumulators/load.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/state/state_format.h"
#include "kernels/state/sums.h"
#include "kernels/state/version1.h"
#include "server/engine/accumulators/checksums.h"
#include "server/engine/accumulators/schema.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

using Row = Database::Row;

int StoredBytesPerOutput(const running::Tally& tally) {
  if (tally.form == running::Form::kFloatSums) return sizeof(double);
  if (tally.form == running::Form::kCellsOfVersion1) return CellBytesInVersion1(tally.header);
  return tally.bytes_per_output();
}

// Brings the forms of schema 1 to today's. The disk follows with the next commit.
absl::Status Upgrade(running::Total& total) {
  running::Tally& tally = total.tally;
  if (tally.form == running::Form::kEmpty || tally.form == running::Form::kCells)
    return absl::OkStatus();
  State state{tally.header, tally.count};
  if (tally.form == running::Form::kFloatSums) {
    TR_ASSIGN_OR_RETURN(state.cells, running::AllocateLarge(tally.bytes()));
    for (int64_t i = 0, outputs = tally.header.outputs(); i < outputs; ++i)
      StoreAs(state.cells.data() + i * sizeof(Pair),
              Pair{LoadAs<double>(total.data.data() + i * sizeof(double)), 0});
    if (tally.header.op == Op::kMean) state.weight = AddWeights({}, WeightOf(1), tally.weight);
  } else {
    state.cells = std::move(total.data);
    if (!UpgradeFromVersion1(state))
      return absl::DataLossError("its state holds a value that no reduction gives");
  }
  total.data = std::move(state.cells);
  total.spills = std::move(state.spills);
  tally.exact_weight = std::move(state.weight);
  tally.form = running::Form::kCells;
  return absl::OkStatus();
}

absl::Status LoadChunks(Database& database, std::string_view token, int64_t position,
                        running::Total& total) {
  const StateHeader& header = total.tally.header;
  const int each = StoredBytesPerOutput(total.tally);
  const int64_t outputs = each == 0 ? 0 : header.outputs();
  const bool spills = header.sums() && total.tally.form == running::Form::kCells;
  TR_ASSIGN_OR_RETURN(total.data, running::AllocateLarge(SaturatingBytes(outputs, each)));
  int64_t first = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT checksum, data, first_output FROM chunks WHERE generation = ? AND position = ? "
      "ORDER BY first_output",
      {token, position}, [&](Row chunk) {
        const std::string_view data = chunk.Bytes(1);
        const int64_t count = std::min(ChunkOutputs(each), outputs - first);
        std::string_view terms = data.substr(std::min<size_t>(count * each, data.size()));
        if (chunk.Integer(0) != Checksum(data) || count == 0 || std::ssize(data) < count * each ||
            chunk.Integer(2) != first ||
            (spills && !total.spills.Read(first, first + count, header.pairs_per_cell(), terms)) ||
            !terms.empty()) {
          return absl::DataLossError("a chunk of its state is damaged");
        }
        std::memcpy(total.data.data() + first * each, data.data(), count * each);
        first += count;
        return absl::OkStatus();
      }));
  if (first != outputs) return absl::DataLossError("a chunk of its state is missing");
  TR_RETURN_IF_ERROR(Upgrade(total));
  if (header.sums()) total.spills.Resize(outputs);
  total.tally.spill_bytes = total.spills.bytes();
  return absl::OkStatus();
}

absl::Status LoadMembers(Database& database, int64_t checksum, Generation& generation) {
  constexpr std::string_view kDamaged = "its list of tensors is damaged";
  int64_t sum = Checksum(generation.form);
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT position, key, header, form, count, weight FROM tensors WHERE generation = ? "
      "ORDER BY position",
      {generation.token}, [&](Row row) {
        const absl::StatusOr<State> state = DecodeState(absl::Cord(row.Bytes(2)), "header");
        if (!state.ok()) return absl::DataLossError(kDamaged);
        const running::Tally tally{.header = state->header,
                                   .form = static_cast<running::Form>(row.Integer(3)),
                                   .count = row.Integer(4),
                                   .weight = row.Real(5),
                                   .exact_weight = state->weight};
        sum += Checksum(row.Integer(0), row.Bytes(1), row.Bytes(2), tally);
        generation.members.push_back({std::string(row.Bytes(1)), {tally}});
        return absl::OkStatus();
      }));
  if (sum != checksum) return absl::DataLossError(kDamaged);
  for (int64_t i = 0; i < std::ssize(generation.members); ++i)
    TR_RETURN_IF_ERROR(LoadChunks(database, generation.token, i, generation.members[i].total));
  return absl::OkStatus();
}

absl::Status LoadIds(Database& database, int64_t checksum, Generation& generation) {
  int64_t sum = 0;
  HostSum total;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT id, digest, weight FROM contributions WHERE generation = ?", {generation.token},
      [&](Row row) {
        absl::uint128& digest = generation.digests[row.Bytes(0)];
        row.Bytes(1).copy(reinterpret_cast<char*>(&digest), sizeof digest);
        const auto weight = row.IsNull(2) ? std::nullopt : std::optional(row.Real(2));
        sum += Checksum(row.Bytes(0), digest, weight);
        weight ? total.Add(Dyadic::Of(*weight)) : generation.weight.reset();
        return absl::OkStatus();
      }));
  if (generation.weight) total.AppendTo(*generation.weight);
  return sum == checksum ? absl::OkStatus() : absl::DataLossError("its list of ids is damaged");
}

// Where the files of contributions are, and what they count against.
struct Shelf {
  const std::filesystem::path& folder;
  Quota& quota;
};

absl::Status LoadKept(Database& database, int64_t checksum, Shelf shelf, Generation& generation) {
  int64_t sum = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT position, file, bytes, weight, scale, checksum FROM kept WHERE generation = ? "
      "ORDER BY position",
      {generation.token}, [&](Row row) -> absl::Status {
        const std::filesystem::path file = std::filesystem::path(row.Bytes(1)).filename();
        TR_ASSIGN_OR_RETURN(const std::shared_ptr<Kept> kept,
                            Kept::Open(shelf.folder / file, row.Integer(2), shelf.quota));
        kept->weight = row.Real(3);
        kept->scale = row.Real(4);
        kept->checksum = row.Integer(5);
        sum += Checksum(row.Integer(0), *kept);
        generation.kept.push_back(kept);
        return absl::OkStatus();
      }));
  return sum == checksum ? absl::OkStatus() : absl::DataLossError("its list of files is damaged");
}

absl::Status LoadGenerations(Database& database, int64_t checksum, Shelf shelf,
                             Contents& contents) {
  int64_t sum = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT token, closed, held, contributions_checksum, tensors_checksum, kept_checksum, form "
      "FROM generations ORDER BY closed",
      {}, [&](Row row) {
        sum += Checksum(row.Bytes(0), row.Integer(1), row.Integer(2));
        Generation& generation =
            row.Integer(1) != 0 ? contents.closed.emplace_back() : contents.current;
        generation.token = row.Bytes(0);
        generation.held = row.Integer(2) != 0;
        generation.form = row.Bytes(6);
        TR_RETURN_IF_ERROR(LoadKept(database, row.Integer(5), shelf, generation));
        TR_RETURN_IF_ERROR(LoadIds(database, row.Integer(3), generation));
        TR_RETURN_IF_ERROR(LoadMembers(database, row.Integer(4), generation));
        generation.CountBytes();
        return absl::OkStatus();
      }));
  if (sum != checksum || contents.current.token.empty())
    return absl::DataLossError("its list of generations is damaged");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Contents> LoadContents(Database& database, const std::filesystem::path& folder,
                                      Quota& quota) {
  const absl::Status damaged = absl::DataLossError("its definition is damaged");
  absl::StatusOr<Contents> contents = damaged;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT name, reduction, create_micros, expire_micros, allow_non_finite, checksum, "
      "generations_checksum, options FROM accumulators",
      {}, [&](Row row) -> absl::Status {
        Definition definition{.name = std::string(row.Bytes(0)),
                              .reduction = std::string(row.Bytes(1)),
                              .create_time = absl::FromUnixMicros(row.Integer(2)),
                              .allow_non_finite = row.Integer(4) != 0,
                              .options = std::string(row.Bytes(7))};
        if (!row.IsNull(3)) definition.expire_time = absl::FromUnixMicros(row.Integer(3));
        if (row.Integer(5) != Checksum(definition)) return absl::Status(damaged);
        contents = Contents{std::move(definition)};
        return LoadGenerations(database, row.Integer(6), {folder, quota}, *contents);
      }));
  return contents;
}

}  // namespace tensorreduce::accumulators
