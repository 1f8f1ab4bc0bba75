#include "server/engine/accumulators/row_major.h"

#include <algorithm>

#include "kernels/running/stack.h"
#include "kernels/running/total.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr int64_t kPieceBytes = 64 * running::kSlabAlignment;

int64_t BytesOf(const View& view) { return SaturatingBytes(view.size(), SizeOf(view.dtype())); }

}  // namespace

MemoryNeed NeedForRowMajor(const Input& input, const running::Addend& addend) {
  return input.source->NeedFor(RangesIn(*input.source, input.span())) +
         MemoryNeed{.host = std::min(BytesOf(input.view), kPieceBytes) +
                            (addend.row_major ? 0 : addend.bytes())};
}

absl::Status ReadRowMajor(Input& input, running::Addend addend, const Call& call,
                          absl::FunctionRef<absl::Status(int64_t, std::string_view)> use) {
  const int64_t all = BytesOf(input.view);
  if (all == 0) return absl::OkStatus();
  const ByteRange span = input.span();
  const HostBytes piece(std::min(all, kPieceBytes));
  const auto give = [&](int64_t at) {
    return use(at, {reinterpret_cast<const char*>(piece.data()),
                    static_cast<size_t>(std::min(kPieceBytes, all - at))});
  };
  if (addend.row_major) {
    return ReadInOrder(*input.source, span, call, [&](int64_t position, const absl::Cord& bytes) {
      for (int64_t done = 0; done < static_cast<int64_t>(bytes.size());) {
        const int64_t at = position - span.begin + done;
        const absl::Cord some = bytes.Subcord(done, kPieceBytes - at % kPieceBytes);
        CopyCord(some, piece.data() + at % kPieceBytes);
        const auto size = static_cast<int64_t>(some.size());
        done += size;
        if ((at + size) % kPieceBytes == 0 || at + size == all)
          TR_RETURN_IF_ERROR(give(at - at % kPieceBytes));
      }
      return absl::OkStatus();
    });
  }
  TR_ASSIGN_OR_RETURN(const HostBytes scattered, running::AllocateLarge(span.size()));
  TR_RETURN_IF_ERROR(
      ReadInOrder(*input.source, span, call, [&](int64_t position, const absl::Cord& bytes) {
        CopyCord(bytes, scattered.data() + (position - span.begin));
        return absl::OkStatus();
      }));
  addend.data = scattered.data();
  const int64_t size = SizeOf(input.view.dtype());
  for (int64_t at = 0; at < all; at += kPieceBytes) {
    TR_RETURN_IF_ERROR(call.Check());
    addend.Gather(at / size, std::min(kPieceBytes, all - at) / size, piece.data());
    TR_RETURN_IF_ERROR(give(at));
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce::accumulators
