// The reader of states, and what is done with a state that it accepts. An input is states without
// their checksums, which no fuzzer could guess, and a separator between each two.

#include <cstdint>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kernels/jobs/merge_job.h"
#include "kernels/state/state_format.h"
#include "tests/fuzz/states.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {
namespace {

constexpr std::string_view kSeparator = "<then>";
// A state without cells can describe any output. The server checks its limits at this point.
constexpr int64_t kMostOutputs = 1 << 10;

absl::Cord WithChecksum(std::string_view body) {
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(body));
  absl::Cord state(body);
  state.Append(std::string_view(reinterpret_cast<const char*>(&checksum), sizeof checksum));
  return state;
}

bool Passed(const absl::Status& status) {
  CHECK(status.ok() || absl::IsInvalidArgument(status) || absl::IsOutOfRange(status)) << status;
  return status.ok();
}

// What the server writes, it must read, and write again the same.
void CheckReadable(const absl::Cord& written) {
  absl::StatusOr<State> state = DecodeState(written, "state");
  CHECK_OK(state);
  const int64_t terms = state->spills.bytes() + std::ssize(state->weight) * int64_t{sizeof(Term)};
  CHECK_LE(std::ssize(written), EncodedSize(state->header, state->count) + terms);
  CHECK(EncodeState(*std::move(state)) == written);
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const std::string& state : SampleStates()) {
    const std::string body = state.substr(0, state.size() - sizeof(uint32_t));
    seeds.push_back(absl::StrCat(body, kSeparator, body));
  }
  return seeds;
}

void FuzzOne(std::string_view input) {
  Passed(DecodeState(absl::Cord(input), "state").status());

  MergeJob job(std::nullopt, {.output = true, .state = true});
  for (const std::string_view body : absl::StrSplit(input, kSeparator)) {
    if (!Passed(job.Add(WithChecksum(body)))) return;
  }
  const OutcomeSize size = job.size();
  if (size.elements > kMostOutputs) return;
  const absl::StatusOr<Outcome> outcome = std::move(job).Finish();
  if (!Passed(outcome.status())) return;
  CHECK_EQ(std::ssize(outcome->output->data), size.output_bytes);
  CheckReadable(*outcome->state);
}

}  // namespace tensorreduce
