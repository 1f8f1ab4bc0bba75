#include "server/engine/accumulators/read_kept.h"

#include <algorithm>
#include <atomic>
#include <tuple>
#include <utility>

#include "kernels/running/stack.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

std::vector<KeptTensor> TensorsInFiles(const Generation& generation) {
  std::vector<KeptTensor> tensors;
  int64_t at = 0;
  for (const auto& [key, total] : generation.members) {
    if (!tensors.empty() && tensors.back().key == key) continue;
    const StateHeader& header = total.tally.header;
    tensors.push_back({key, View::Dense(header.dtype, header.footprint.kept_shape), at});
    at += header.outputs() * SizeOf(header.dtype);
  }
  return tensors;
}

absl::Status Replay(Generation& generation, cpu::ThreadPool& pool) {
  if (generation.kept.empty()) return absl::OkStatus();
  const std::vector<KeptTensor> tensors = TensorsInFiles(generation);
  int64_t largest = 0;
  for (const KeptTensor& tensor : tensors)
    largest = std::max(largest, tensor.view.size() * SizeOf(tensor.view.dtype()));
  TR_ASSIGN_OR_RETURN(const HostBytes room, running::AllocateLarge(largest));
  for (const std::shared_ptr<Kept>& kept : generation.kept) {
    std::atomic<uint64_t> seen = 0;
    auto member = generation.members.begin();
    for (const auto& [key, view, at] : tensors) {
      const absl::Span<std::byte> elements = room.span().first(view.size() * SizeOf(view.dtype()));
      TR_RETURN_IF_ERROR(kept->Read(at, view.dtype(), elements, seen));
      for (; member != generation.members.end() && member->key == key; ++member) {
        const auto addend =
            running::Addend::Dense(member->total.tally.header, kept->weight, elements.data());
        TR_RETURN_IF_ERROR(running::Join({&addend, 1}, member->total, pool));
      }
    }
    TR_RETURN_IF_ERROR(kept->Verify(seen));
  }
  generation.CountBytes();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> ReduceKept(
    KeptList files, const std::vector<KeptTensor>& tensors,
    absl::FunctionRef<std::vector<Reduction>(DType)> reductions_for, bool whole,
    cpu::ThreadPool& pool) {
  // So that even a variance has the same bits in whatever order they came.
  std::ranges::sort(files, {}, [](const std::shared_ptr<Kept>& kept) {
    return std::tuple(kept->checksum, kept->weight, kept->scale);
  });
  std::vector<double> weights;
  for (const std::shared_ptr<Kept>& kept : files) weights.push_back(kept->weight);
  std::vector<std::atomic<uint64_t>> seen(files.size());
  std::vector<Tensor> all;
  for (const KeptTensor& tensor : tensors) {
    const DType dtype = tensor.view.dtype();
    const auto read = [&](size_t i, int64_t at, absl::Span<std::byte> to) {
      return files[i]->Read(tensor.at + at, dtype, to, seen[i]);
    };
    absl::StatusOr<std::vector<Tensor>> results =
        running::ReduceStack({tensor.view, weights, read}, reductions_for(dtype), whole, pool);
    TR_RETURN_IF_ERROR(AboutKey(tensor.key, results.status()));
    std::ranges::move(*results, std::back_inserter(all));
  }
  for (size_t i = 0; i < files.size(); ++i) TR_RETURN_IF_ERROR(files[i]->Verify(seen[i]));
  return all;
}

}  // namespace tensorreduce::accumulators
