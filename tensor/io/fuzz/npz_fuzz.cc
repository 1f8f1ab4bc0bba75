// Fuzzes the .npz reader. libzip itself is prebuilt, and gives no coverage.

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "tensor/io/fuzz/checks.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {

std::vector<std::string> FuzzSeeds() {
  // From numpy.savez_compressed, which writes zip64 records.
  std::string deflated;
  CHECK(absl::HexStringToBytes(
      "504b03042d00000008000000210090bcddc2ffffffffffffffff05001400782e6e7079010010008c00000000"
      "00000052000000000000009bec17ea1b10c9c850c650ad9e925a9c5ca46ea5a06e9769a4aea3a09e965f5452"
      "9498179f5f94920a12774bcc294e058a17672416a402f91a463a0ac69a3a0ab50a64032e0606064606260666"
      "0616065600504b01022d032d00000008000000210090bcddc2520000008c0000000500000000000000000000"
      "00800100000000782e6e7079504b0506000000000100010033000000890000000000",
      &deflated));
  return {SampleFile("npz"), deflated};
}

void FuzzOne(std::string_view input) { ReadAndCheck(input, {.format = "npz"}); }

}  // namespace tensorreduce
