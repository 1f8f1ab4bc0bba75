#include "kernels/state/state_format.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "kernels/order/parameters.h"
#include "kernels/state/order_cells.h"
#include "kernels/state/sums.h"
#include "kernels/state/version1.h"

namespace tensorreduce {
namespace {

constexpr std::array<char, 4> kMagic = {'T', 'R', 'S', 'T'};
constexpr uint16_t kVersion = 2;
// In place of the size of an order statistic's cell, which follows from its parameters and count.
constexpr int kComputedSize = 255;

enum Flag : uint8_t {
  kSkipNan = 1,
  kLastIndex = 2,
  kPlaced = 4,
  kKeepdim = 8,
  kWrap = 16,
  kSparse = 32,
  kGrouped = 64,
  kBinned = 128,
};

// The start of a state. The kept shape, the frame, the cells, any terms and the checksum follow.
struct Preamble {
  std::array<char, 4> magic;
  uint16_t version;
  uint8_t op;
  uint8_t dtype;
  uint8_t pre;
  uint8_t flags;
  uint8_t kept_rank;
  uint8_t cell_bytes;
  uint32_t reduced;
  int64_t count;
  double correction;
  uint8_t finish_op;
  uint8_t post;
  uint8_t out_dtype;
  uint8_t frame_rank;
  std::array<uint8_t, 4> zeros;
};
static_assert(sizeof(Preamble) == 40);

// For an order statistic this follows the frame, and is followed by the quantiles or the edges.
struct Parameters {
  uint32_t k;
  uint16_t smallest;
  uint16_t keep_q_dim;
  uint64_t numbers;
};

const std::vector<double>& NumbersOf(const StateHeader& header) {
  return header.histogram() != nullptr ? header.histogram()->edges : header.order->q;
}

absl::string_view Bytes(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

uint32_t Checksum(const absl::Cord& bytes) {
  absl::crc32c_t crc{0};
  for (const absl::string_view chunk : bytes.Chunks()) crc = absl::ExtendCrc32c(crc, chunk);
  return static_cast<uint32_t>(crc);
}

void Read(const absl::Cord& bytes, size_t at, size_t size, void* out) {
  CopyCord(bytes.Subcord(at, size), static_cast<std::byte*>(out));
}

// Null if no request could have written this.
std::optional<StateHeader> ParseHeader(const Preamble& preamble, const Extents& kept_shape) {
  const auto op = OpFromNumber(preamble.op);
  const auto finish_op = OpFromNumber(preamble.finish_op);
  const auto dtype = DTypeFromNumber(preamble.dtype);
  const auto out_dtype = DTypeFromNumber(preamble.out_dtype);
  const auto pre = FunctionFromNumber(preamble.pre);
  const auto post = FunctionFromNumber(preamble.post);
  const Footprint footprint{preamble.reduced, kept_shape};
  if (!op || !finish_op || !dtype || !out_dtype || !pre || !post || !CanFinishAs(*op, *finish_op) ||
      (preamble.version == 1 && preamble.flags >= kSparse) ||
      preamble.zeros != decltype(preamble.zeros){} ||
      (preamble.version == 1 && preamble.frame_rank != 0) || preamble.frame_rank > kMaxRank ||
      preamble.count < 0 || footprint.rank() > kMaxRank ||
      uint64_t{preamble.reduced} >> footprint.rank() != 0 ||
      std::ranges::any_of(kept_shape, [](int64_t size) { return size < 0; })) {
    return std::nullopt;
  }
  StateHeader header{.op = *op,
                     .dtype = *dtype,
                     .pre = *pre,
                     .skip_nan = (preamble.flags & kSkipNan) != 0,
                     .last_index = (preamble.flags & kLastIndex) != 0,
                     .placed = (preamble.flags & kPlaced) != 0,
                     .footprint = footprint,
                     .uneven = (preamble.flags & kSparse) != 0,
                     .grouped = (preamble.flags & kGrouped) != 0};
  if (header.uneven != header.sparse() ||
      (header.grouped && (kept_shape.empty() || (preamble.reduced & 1) != 0))) {
    return std::nullopt;
  }
  const absl::StatusOr<Finishing> finishing =
      Finishing::Create({.op = *finish_op,
                         .keepdim = (preamble.flags & kKeepdim) != 0,
                         .out_dtype = out_dtype,
                         .correction = preamble.correction,
                         .post = *post,
                         .wrap = (preamble.flags & kWrap) != 0},
                        header.mapped_dtype());
  if (!finishing.ok()) return std::nullopt;
  header.finishing = *finishing;
  return header;
}

// Moves `at` past them. False if no request could have written them.
bool ReadParameters(const absl::Cord& bytes, size_t end, size_t& at, StateHeader& header) {
  Parameters stored{};
  if (sizeof stored > end - at) return false;
  Read(bytes, at, sizeof stored, &stored);
  at += sizeof stored;
  if (stored.numbers > std::min<size_t>((end - at) / sizeof(double), kMaxBins + 1) ||
      stored.smallest > 1 || stored.keep_q_dim > 1)
    return false;
  Reduction reduction = {
      .op = header.op,
      .last_index = header.last_index,
      .post = header.finishing.post,
      .order = {
          .keep_q_dim = stored.keep_q_dim != 0, .k = stored.k, .smallest = stored.smallest != 0}};
  std::vector<double>& numbers =
      header.op == Op::kHistogram ? reduction.order.edges : reduction.order.q;
  numbers.resize(stored.numbers);
  Read(bytes, at, numbers.size() * sizeof(double), numbers.data());
  at += numbers.size() * sizeof(double);
  return !InfoOf(header.op).Has(kStateless) && header.SetParameters(reduction).ok() &&
         header.output_shape().size() <= kMaxRank;
}

// The same for those of a weighted histogram.
bool ReadBins(const absl::Cord& bytes, size_t end, size_t& at, StateHeader& header) {
  StateHeader plain = header;
  plain.op = Op::kHistogram;
  Extents& shape = plain.footprint.kept_shape;
  if (std::ssize(shape) <= (header.grouped ? 1 : 0) || header.op != Op::kSum ||
      header.dtype != DType::kFloat64 ||
      header.footprint.reduced >> (header.footprint.rank() - 1) != 0) {
    return false;
  }
  shape.pop_back();
  if (!ReadParameters(bytes, end, at, plain)) return false;
  header.binned = plain.order;
  return plain.order->bins == header.footprint.kept_shape.back();
}

bool HasValidCells(const State& state) {
  const StateHeader& header = state.header;
  if (header.order) return HasValidOrderCells(state);
  if (!header.sums()) return header.cell_ops().valid(state.cells.data(), header.outputs());
  for (int64_t slot = 0, slots = header.outputs() * header.pairs_per_cell(); slot < slots; ++slot) {
    const Pair pair = PairAt(state.cells.data(), slot);
    if (std::isfinite(pair.hi) ? !std::isfinite(pair.lo) && !IsSpilled(pair) : pair.lo != 0)
      return false;
  }
  return true;
}

// `bytes` are all that follow the cells.
bool ReadAllTerms(std::string_view bytes, State& state) {
  const StateHeader& header = state.header;
  if (header.op == Op::kMean && !(ReadTerms(1, bytes, state.weight) && IsFinite(state.weight)))
    return false;
  const bool spills = header.sums() && state.cells.size() > 0;
  return (!spills || state.spills.Read(0, header.outputs(), header.pairs_per_cell(), bytes)) &&
         bytes.empty();
}

}  // namespace

absl::Cord EncodeState(State state) {
  const StateHeader& header = state.header;
  const bool empty = state.cells.size() == 0;
  const Extents& shape = header.footprint.kept_shape;
  const Placement none;
  const Placement& frame = header.frame ? *header.frame : none;
  const Preamble preamble{
      .magic = kMagic,
      .version = kVersion,
      .op = static_cast<uint8_t>(header.op),
      .dtype = static_cast<uint8_t>(header.dtype),
      .pre = static_cast<uint8_t>(header.pre),
      .flags = static_cast<uint8_t>(
          (header.skip_nan ? kSkipNan : 0) | (header.last_index ? kLastIndex : 0) |
          (header.placed ? kPlaced : 0) | (header.finishing.keepdim ? kKeepdim : 0) |
          (header.finishing.wrap ? kWrap : 0) | (header.sparse() ? kSparse : 0) |
          (header.grouped ? kGrouped : 0) | (header.binned ? kBinned : 0)),
      .kept_rank = static_cast<uint8_t>(shape.size()),
      .cell_bytes = static_cast<uint8_t>(empty          ? 0
                                         : header.order ? kComputedSize
                                                        : header.cell_bytes()),
      .reduced = header.footprint.reduced,
      .count = state.count,
      .correction = header.finishing.correction,
      .finish_op = static_cast<uint8_t>(header.finishing.op),
      .post = static_cast<uint8_t>(header.finishing.post),
      .out_dtype = static_cast<uint8_t>(header.finishing.dtype),
      .frame_rank = static_cast<uint8_t>(frame.origin.size()),
      .zeros = {}};
  absl::Cord bytes(Bytes(&preamble, sizeof preamble));
  for (const Extents* list : {&shape, &frame.origin, &frame.full_shape})
    bytes.Append(Bytes(list->data(), list->size() * sizeof(int64_t)));
  if (const auto& order = header.binned ? header.binned : header.order) {
    const std::vector<double>& numbers = NumbersOf(header);
    const Parameters stored = {static_cast<uint32_t>(order->k), order->smallest, order->keep_q_dim,
                               numbers.size()};
    bytes.Append(Bytes(&stored, sizeof stored));
    bytes.Append(Bytes(numbers.data(), numbers.size() * sizeof(double)));
  }
  if (!empty) bytes.Append(std::move(state.cells).ToCord());
  std::string terms;
  if (header.op == Op::kMean) WriteTerms(state.weight, terms);
  if (header.sums() && !empty) state.spills.Write(0, header.outputs(), terms);
  bytes.Append(std::move(terms));
  const uint32_t checksum = Checksum(bytes);
  bytes.Append(Bytes(&checksum, sizeof checksum));
  return bytes;
}

int64_t EncodedSize(const StateHeader& header, int64_t count) {
  const size_t numbers =
      header.footprint.kept_shape.size() + (header.frame ? 2 * header.frame->origin.size() : 0);
  size_t terms = header.sums() ? CeilDiv(header.outputs(), kBlockOutputs) * sizeof(uint32_t) : 0;
  if (header.order || header.binned)
    terms += sizeof(Parameters) + NumbersOf(header).size() * sizeof(double);
  if (header.op == Op::kMean) terms += sizeof(uint32_t) + 4 * sizeof(Term);
  const auto fixed =
      static_cast<int64_t>(sizeof(Preamble) + numbers * sizeof(int64_t) + terms + sizeof(uint32_t));
  return fixed + std::min(SaturatingBytes(header.outputs(), header.cell_bytes(count)),
                          std::numeric_limits<int64_t>::max() - fixed);
}

absl::StatusOr<State> DecodeState(const absl::Cord& bytes, std::string_view field) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s %s; send a reply's state unchanged", field, why));
  };
  Preamble preamble{};
  uint32_t checksum = 0;
  if (bytes.size() < sizeof preamble + sizeof checksum) {
    return refuse(absl::StrFormat("has %d bytes, too few for a state", bytes.size()));
  }
  const size_t body = bytes.size() - sizeof checksum;
  Read(bytes, 0, sizeof preamble, &preamble);
  Read(bytes, body, sizeof checksum, &checksum);
  if (preamble.magic != kMagic) return refuse("is not a tensorreduce state");
  if (checksum != Checksum(bytes.Subcord(0, body)))
    return refuse("is damaged: its checksum doesn't match");
  if (preamble.version < 1 || preamble.version > kVersion) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has format version %d, and this server reads 1 to %d; use a newer server", field,
        preamble.version, kVersion));
  }

  Extents kept_shape(preamble.kept_rank);
  Placement frame{Extents(preamble.frame_rank), Extents(preamble.frame_rank)};
  size_t cells_at = sizeof preamble;
  for (Extents* list : {&kept_shape, &frame.origin, &frame.full_shape}) {
    const size_t size = list->size() * sizeof(int64_t);
    if (size > body - cells_at) return refuse("is damaged: it ends within its shape");
    Read(bytes, cells_at, size, list->data());
    cells_at += size;
  }
  std::optional<StateHeader> header = ParseHeader(preamble, kept_shape);
  const bool old = preamble.version == 1;
  if (!header ||
      (InfoOf(header->op).Has(kOrders) &&
       (old || !ReadParameters(bytes, body, cells_at, *header))) ||
      ((preamble.flags & kBinned) != 0 && !ReadBins(bytes, body, cells_at, *header)))
    return refuse("is damaged: its header describes no valid reduction");
  if (preamble.frame_rank > 0) header->frame = std::move(frame);

  const bool empty = preamble.cell_bytes == 0;
  const int each = old ? CellBytesInVersion1(*header) : header->cell_bytes(preamble.count);
  const int64_t size = empty ? 0 : SaturatingBytes(header->outputs(), each);
  if ((empty ? preamble.count != 0 && header->outputs() != 0
             : preamble.cell_bytes != (header->order ? kComputedSize : each)) ||
      std::cmp_greater(size, body - cells_at)) {
    return refuse("is damaged: its size doesn't match its shape");
  }
  State state{*header, preamble.count, HostBytes(size)};
  Read(bytes, cells_at, size, state.cells.data());
  const std::string terms(bytes.Subcord(cells_at + size, body - cells_at - size));
  if (old ? !terms.empty() : !ReadAllTerms(terms, state))
    return refuse("is damaged: what follows its cells doesn't match its shape");
  if (size > 0 && ((old && !UpgradeFromVersion1(state)) || !HasValidCells(state)))
    return refuse("is damaged: it holds a value that no reduction gives");
  return state;
}

}  // namespace tensorreduce
