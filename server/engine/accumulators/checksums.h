// The checksums of the database's rows, which are part of its schema. Each is a CRC-32C of the
// row's text and then its numbers.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_CHECKSUMS_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_CHECKSUMS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "server/engine/accumulators/store.h"

namespace tensorreduce::accumulators {

inline std::string_view Bytes(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

template <typename... Numbers>
int64_t Crc(std::string_view first, std::string_view second, Numbers... numbers) {
  absl::crc32c_t crc = absl::ExtendCrc32c(absl::ComputeCrc32c(first), second);
  ((crc = absl::ExtendCrc32c(crc, Bytes(&numbers, sizeof numbers))), ...);
  return static_cast<uint32_t>(crc);
}

inline int64_t Checksum(std::string_view chunk) { return Crc(chunk, ""); }
// A row from schema 1 has no weight.
inline int64_t Checksum(std::string_view id, absl::uint128 digest, std::optional<double> weight) {
  return weight ? Crc(id, "", digest, *weight) : Crc(id, "", digest);
}
inline int64_t Checksum(int64_t position, const Kept& kept) {
  return Crc(kept.path().filename().native(), "", position, kept.bytes(), kept.weight, kept.scale,
             kept.checksum);
}
inline int64_t Checksum(const Definition& definition) {
  return Crc(definition.name, definition.reduction, absl::ToUnixMicros(definition.create_time),
             absl::ToUnixMicros(definition.expire_time)) +
         (definition.allow_non_finite ? 1 : 0) + Checksum(definition.options);
}
inline int64_t Checksum(std::string_view token, int64_t closed, int64_t held) {
  return Crc(token, "", closed, held);
}
inline int64_t Checksum(int64_t position, std::string_view key, std::string_view header,
                        const running::Tally& tally) {
  return Crc(key, header, position, tally.form, tally.count, tally.weight);
}

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_CHECKSUMS_H_
