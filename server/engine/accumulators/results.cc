#include "server/engine/accumulators/results.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/running/whole.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

bool HasFloats(const std::vector<KeptTensor>& tensors) {
  return std::ranges::any_of(tensors,
                             [](const KeptTensor& one) { return IsFloat(one.view.dtype()); });
}

absl::Status Explained(const absl::Status& status, const Rules& rules) {
  if (const size_t advice = status.message().rfind("; give `initial`");
      advice != std::string::npos) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s; add a contribution that has one, or ask for the state alone and merge it with a float "
        "out_dtype",
        status.message().substr(0, advice)));
  }
  if (!absl::IsOutOfRange(status) || rules.like.empty()) return status;
  // The usual advice is to ask for another dtype.
  return absl::OutOfRangeError(absl::StrFormat(
      "%s; `like` gives each result its key's dtype, so this needs an accumulator without `like`",
      status.message().substr(0, status.message().rfind("; ask for"))));
}

}  // namespace

std::vector<Result> DescribeResults(const Generation& generation, const Rules& rules) {
  std::vector<Result> results;
  const auto add = [&](const std::string& key, const running::Tally& tally) {
    const StateHeader& header = tally.header;
    const bool whole = !rules.like.empty() && running::CanRoundToWhole(header);
    results.push_back({key, header, whole ? header.dtype : header.finishing.dtype, tally.count,
                       tally.spill_bytes});
  };
  if (!rules.keeps) {
    for (const auto& [key, total] : generation.members) add(key, total.tally);
    return results;
  }
  const std::vector<KeptTensor> tensors = TensorsInFiles(generation);
  const bool has_floats = HasFloats(tensors);
  for (const auto& [key, view, at] : tensors) {
    // Staging has made the same jobs.
    for (const Reduction& reduction : rules.For(view.dtype(), has_floats))
      add(key, {ReduceJob::Create(view, reduction).value().header()});
  }
  return results;
}

absl::Status ReadCells(const Generation& generation, const Rules& rules, Wanted wanted,
                       cpu::ThreadPool& pool, std::vector<Result>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [key, total] = generation.members[i];
    const running::Tally& tally = total.tally;
    absl::StatusOr<Outcome> outcome =
        wanted.output && tally.count == 0 && !CheckEmptyHasResult(tally.header).ok()
            ? absl::FailedPreconditionError(absl::StrFormat(
                  "%s has no result, as every contribution was empty", Name(tally.header.op)))
            : running::Read(total, wanted, pool, {.whole = !rules.like.empty()});
    TR_RETURN_IF_ERROR(Explained(AboutKey(key, outcome.status()), rules));
    results[i].outcome = *std::move(outcome);
  }
  return absl::OkStatus();
}

absl::Status ReadFiles(const KeptList& files, const std::vector<KeptTensor>& tensors,
                       const Rules& rules, cpu::ThreadPool& pool, std::vector<Result>& results) {
  const bool has_floats = HasFloats(tensors);
  const auto reductions_for = [&](DType dtype) { return rules.For(dtype, has_floats); };
  absl::StatusOr<std::vector<Tensor>> outputs =
      ReduceKept(files, tensors, reductions_for, !rules.like.empty(), pool);
  TR_RETURN_IF_ERROR(Explained(outputs.status(), rules));
  for (size_t i = 0; i < results.size(); ++i) results[i].outcome.output = std::move((*outputs)[i]);
  return absl::OkStatus();
}

}  // namespace tensorreduce::accumulators
