#include "server/engine/data/operand_feed.h"

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

// What to hold for a box of an operand.
ByteRange RangeFor(const View& box, const View& whole) {
  int64_t distinct = 1;
  for (int d = 0; d < box.rank(); ++d) distinct *= box.strides()[d] != 0 ? box.shape()[d] : 1;
  const bool scattered = (box.span_end() - box.span_begin()) / 8 > distinct + (1 << 20);
  // A small one is read once, however the pieces cut it.
  const bool small = whole.span_end() - whole.span_begin() <= 1 << 20;
  return RangeOf(scattered || small ? whole : box);
}

}  // namespace

absl::StatusOr<OperandFeed> OperandFeed::Open(const Inputs& inputs, const v1::Operands& message,
                                              std::string_view field, Call& call) {
  OperandFeed feed(inputs.backend());
  feed.described_ = {.groups = message.groups(), .same_is_zero = message.same_is_zero()};
  const std::array tensors = {message.has_where() ? &message.where() : nullptr,
                              message.has_weights() ? &message.weights() : nullptr,
                              message.has_minus() ? &message.minus() : nullptr,
                              message.has_by() ? &message.by() : nullptr};
  absl::Status status;
  for (const Role role : kOperandRoles) {
    if (tensors[role] == nullptr) continue;
    absl::StatusOr<Input> input =
        inputs.Open(*tensors[role], absl::StrCat(field, ".", kRoleNames[role]), call);
    status.Update(input.status());
    if (!input.ok()) continue;
    input->source->StartReads();
    feed.described_.of[role] = {input->view};
    feed.operands_[role] = {*std::move(input)};
  }
  TR_RETURN_IF_ERROR(status);
  return feed;
}

Input* OperandFeed::UncountedLabels() {
  std::optional<One>& labels = operands_[kBy];
  return labels && described_.groups == 0 ? &labels->input : nullptr;
}

MemoryNeed OperandFeed::lasting() const {
  MemoryNeed need;
  for (const std::optional<One>& one : operands_) {
    if (one && !one->input.source->traits().seeks)
      need += {.backend = RangeOf(one->input.view).size()};
  }
  return need;
}

MemoryNeed OperandFeed::NeedFor(const Operands& shaped, const Pieces& pieces) const {
  MemoryNeed held;
  MemoryNeed reading;
  for (const Role role : kOperandRoles) {
    const std::optional<One>& one = operands_[role];
    if (!one || !shaped.Has(role) || pieces.count() == 0) continue;
    const Source& source = *one->input.source;
    if (!source.traits().seeks || source.traits().resident != nullptr) continue;
    const View& whole = shaped.view(role);
    const ByteRange range = RangeFor(whole.Box(Extents(whole.rank(), 0), pieces.shape()), whole);
    held += {.backend = range.size() + kRangeAlignment};
    reading = reading | source.NeedFor(RangesIn(source, range));
  }
  return held + reading;
}

absl::Status OperandFeed::Hold(One& one, ByteRange range, const Call& call) {
  if (range.begin >= one.held.begin && range.end <= one.held.end) return absl::OkStatus();
  one.held = {0, 0};
  if (range.size() > one.capacity) {
    one.buffer.reset();
    one.capacity = 0;
    TR_ASSIGN_OR_RETURN(one.buffer, backend_->Allocate(range.size() + kRangeAlignment));
    one.capacity = range.size() + kRangeAlignment;
  }
  TR_RETURN_IF_ERROR(Upload(*one.input.source, range, call, *backend_, one.buffer.get()));
  one.held = range;
  return absl::OkStatus();
}

absl::Status OperandFeed::ReadStreamed(const Call& call) {
  for (std::optional<One>& one : operands_) {
    if (!one || one->input.source->traits().seeks) continue;
    TR_RETURN_IF_ERROR(Hold(*one, RangeOf(one->input.view), call));
    if (!digests_) continue;
    TR_ASSIGN_OR_RETURN(one->digest, one->input.source->FinishDigest());
  }
  return absl::OkStatus();
}

absl::StatusOr<Operands> OperandFeed::For(const Operands& shaped, const Piece& piece,
                                          const Call& call) {
  Operands part = shaped.Box(piece.origin, piece.view.shape());
  for (const Role role : kOperandRoles) {
    std::optional<One>& one = operands_[role];
    std::optional<Operand>& operand = part.of[role];
    if (!one || !operand) continue;
    operand->buffer = one->input.source->traits().resident;
    if (operand->buffer != nullptr) continue;
    TR_RETURN_IF_ERROR(Hold(*one, RangeFor(operand->view, shaped.view(role)), call));
    operand = {operand->view.WithoutPrefix(one->held.begin / SizeOf(operand->view.dtype())),
               one->buffer.get()};
  }
  return part;
}

absl::Status OperandFeed::Finish() {
  for (std::optional<One>& one : operands_) {
    if (!one) continue;
    one->buffer.reset();
    TR_RETURN_IF_ERROR(one->input.source->FinishReads());
  }
  return absl::OkStatus();
}

void OperandFeed::StartDigests() {
  digests_ = true;
  for (std::optional<One>& one : operands_) {
    if (one) one->input.source->StartDigest();
  }
}

absl::StatusOr<ByRole<absl::uint128>> OperandFeed::FinishDigests() {
  ByRole<absl::uint128> digests = {};
  for (const Role role : kOperandRoles) {
    std::optional<One>& one = operands_[role];
    if (one && one->input.source->traits().seeks) {
      TR_ASSIGN_OR_RETURN(one->digest, one->input.source->FinishDigest());
    }
    if (one) digests[role] = one->digest;
  }
  return digests;
}

}  // namespace tensorreduce
