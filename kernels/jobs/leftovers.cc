#include "kernels/jobs/leftovers.h"

#include <algorithm>

#include "kernels/jobs/fetch.h"
#include "kernels/operands/recount.h"
#include "kernels/state/sums.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// The records of one launch.
constexpr int64_t kRecordBytes = 8 << 20;

}  // namespace

absl::StatusOr<Doubts> ReserveDoubts(Lease& lease, const Plan& plan) {
  if (plan.operands ? !InfoOf(plan.spec.op).Has(kSums) : !plan.recount) return Doubts{};
  const int64_t outputs =
      plan.operands ? plan.operands->walk.outputs() : SizeOf(plan.recount->layout.kept);
  TR_ASSIGN_OR_RETURN(std::byte* const list, lease.Reserve((1 + outputs) * 8));
  return Doubts{reinterpret_cast<int64_t*>(list), outputs};
}

absl::Status Leftovers::Collect(Lease& lease, const Plan& plan, const std::byte* input,
                                Doubts doubts, const StateHeader& header,
                                absl::FunctionRef<int64_t(int64_t)> place) {
  if (doubts.list == nullptr) return absl::OkStatus();
  int64_t count = 0;
  TR_RETURN_IF_ERROR(lease.Download(reinterpret_cast<const std::byte*>(doubts.list),
                                    {reinterpret_cast<std::byte*>(&count), sizeof count}));
  const Places places =
      plan.operands ? OperandRecounter::PlacesFor(*plan.operands, nullptr) : Places::For(plan.spec);
  const int64_t words = 1 + places.count;
  const int64_t most = kRecordBytes / 8 / words;
  for (int64_t done = 0; done < count; done += most) {
    const absl::Span<const int64_t> positions(doubts.list + 1 + done, std::min(most, count - done));
    TR_ASSIGN_OR_RETURN(const Fetched fetched,
                        Fetch(lease, std::ssize(positions) * words * 8, [&](std::byte* records) {
                          return lease.Recount(plan, input, positions,
                                               reinterpret_cast<int64_t*>(records));
                        }));
    sums.Resize(header.outputs());
    const absl::Span<const int64_t> records(reinterpret_cast<const int64_t*>(fetched.bytes.data()),
                                            positions.size() * words);
    TR_RETURN_IF_ERROR(host.Charge(AddRecords(header, places, records, place, sums)));
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce
