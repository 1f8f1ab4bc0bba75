#include "server/engine/accumulators/load.h"

#include <cstring>
#include <utility>

#include "kernels/state/state_format.h"
#include "server/engine/accumulators/checksums.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

using Row = Database::Row;

absl::Status LoadChunks(Database& database, std::string_view token, int64_t position,
                        running::Total& total) {
  TR_ASSIGN_OR_RETURN(total.data, running::AllocateLarge(total.tally.bytes()));
  int64_t filled = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT checksum, data, first_output FROM chunks WHERE generation = ? AND position = ? "
      "ORDER BY first_output",
      {token, position}, [&](Row chunk) {
        const std::string_view data = chunk.Bytes(1);
        if (chunk.Integer(0) != Checksum(data) || data.empty() ||
            std::ssize(data) > total.data.size() - filled ||
            chunk.Integer(2) != filled / total.tally.bytes_per_output()) {
          return absl::DataLossError("a chunk of its state is damaged");
        }
        std::memcpy(total.data.data() + filled, data.data(), data.size());
        filled += std::ssize(data);
        return absl::OkStatus();
      }));
  if (filled != total.data.size()) return absl::DataLossError("a chunk of its state is missing");
  return absl::OkStatus();
}

absl::Status LoadMembers(Database& database, int64_t checksum, Generation& generation) {
  constexpr std::string_view kDamaged = "its list of tensors is damaged";
  int64_t sum = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT position, key, header, form, count, weight FROM tensors WHERE generation = ? "
      "ORDER BY position",
      {generation.token}, [&](Row row) {
        const absl::StatusOr<State> state = DecodeState(absl::Cord(row.Bytes(2)), "header");
        if (!state.ok()) return absl::DataLossError(kDamaged);
        const running::Tally tally{.header = state->header,
                                   .form = static_cast<running::Form>(row.Integer(3)),
                                   .count = row.Integer(4),
                                   .weight = row.Real(5)};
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
  TR_RETURN_IF_ERROR(database.Query("SELECT id, digest FROM contributions WHERE generation = ?",
                                    {generation.token}, [&](Row row) {
                                      absl::uint128& digest = generation.digests[row.Bytes(0)];
                                      row.Bytes(1).copy(reinterpret_cast<char*>(&digest),
                                                        sizeof digest);
                                      sum += Checksum(row.Bytes(0), digest);
                                      return absl::OkStatus();
                                    }));
  return sum == checksum ? absl::OkStatus() : absl::DataLossError("its list of ids is damaged");
}

absl::Status LoadGenerations(Database& database, int64_t checksum, Contents& contents) {
  int64_t sum = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT token, closed, held, contributions_checksum, tensors_checksum FROM generations "
      "ORDER BY closed",
      {}, [&](Row row) {
        sum += Checksum(row.Bytes(0), row.Integer(1), row.Integer(2));
        Generation& generation =
            row.Integer(1) != 0 ? contents.closed.emplace_back() : contents.current;
        generation.token = row.Bytes(0);
        generation.held = row.Integer(2) != 0;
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

absl::StatusOr<Contents> LoadContents(Database& database) {
  const absl::Status damaged = absl::DataLossError("its definition is damaged");
  absl::StatusOr<Contents> contents = damaged;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT name, reduction, create_micros, expire_micros, allow_non_finite, checksum, "
      "generations_checksum FROM accumulators",
      {}, [&](Row row) -> absl::Status {
        Definition definition{.name = std::string(row.Bytes(0)),
                              .reduction = std::string(row.Bytes(1)),
                              .create_time = absl::FromUnixMicros(row.Integer(2)),
                              .allow_non_finite = row.Integer(4) != 0};
        if (!row.IsNull(3)) definition.expire_time = absl::FromUnixMicros(row.Integer(3));
        if (row.Integer(5) != Checksum(definition)) return absl::Status(damaged);
        contents = Contents{std::move(definition)};
        return LoadGenerations(database, row.Integer(6), *contents);
      }));
  return contents;
}

}  // namespace tensorreduce::accumulators
