// Which elements make each output of a reduction with operands, on the host and the device alike.
//
// An output is a *segment* and a position in the kept dims. Without groups there is one segment.
// With them there are two ways to find a segment's elements:
//   sorted    The dims along which the labels vary are *listed*, and their positions are sorted by
//             label. A segment is a group at one position of the listed kept dims.
//   filtered  A segment is a group, and all elements are read to see whose they are. A chunk
//             has a partial for each group, or for narrow sums adds to a ledger (ledger.h).
//
// The elements of all segments are numbered as one sequence, and cut into chunks. A segment that is
// longer than a chunk is reduced in two steps: each of its parts into a *slot*, and then its slots.
// So the work is shared evenly, and in an order that depends on the shapes and labels alone.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_WALK_H_
#define TENSORREDUCE_KERNELS_OPERANDS_WALK_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/operands/ledger.h"
#include "kernels/operands/roles.h"
#include "kernels/plan/divisor.h"

namespace tensorreduce {

struct JointDim {
  Divisor size;
  Offsets stride;
};

// Some of a segment's elements.
struct Stretch {
  int64_t segment;
  int64_t begin;
  int64_t end;
};

struct Walk {
  enum class Groups : uint8_t { kNone, kSorted, kFiltered };

  // Some of `dims`, innermost first.
  struct Range {
    int first = 0;
    int rank = 0;
    Divisor size;
  };

  TR_HOST_DEVICE void Advance(Offsets& at, const Range& range, int64_t i) const {
    if (range.rank == 0) return;
    const int last = range.first + range.rank - 1;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int d = range.first; d < last; ++d) {
      const int64_t rest = dims[d].size.Quotient(i);
      at.Advance(dims[d].stride, i - rest * dims[d].size.value());
      i = rest;
    }
    at.Advance(dims[last].stride, i);
  }

  // Where its elements start. The step is its position in the output.
  TR_HOST_DEVICE Offsets Output(int64_t segment, int64_t i) const {
    Offsets at = origin;
    Advance(at, kept, i);
    if (grouping == Groups::kNone) return at;
    const int64_t listed_at = groups.Quotient(segment);
    const int64_t group = segment - listed_at * groups.value();
    const int64_t label = bins.Quotient(group);
    Advance(at, listed_kept, listed_at);
    at.step += label * label_step + (group - label * bins.value());
    return at;
  }

  // An element is found in two steps, as the first reads memory. The step is its index.
  TR_HOST_DEVICE int64_t Member(int64_t element) const {
    if (grouping != Groups::kSorted) return 0;
    return order[reduced.rank == 0 ? element : reduced.size.Quotient(element)];
  }
  TR_HOST_DEVICE Offsets Element(Offsets output, int64_t element, int64_t member) const {
    output.step = index_offset;
    if (grouping == Groups::kSorted) {
      Advance(output, listed, member);
      if (reduced.rank == 0) return output;
      element -= reduced.size.Quotient(element) * reduced.size.value();
    }
    Advance(output, reduced, element);
    return output;
  }

  // For sorting: the place of label i, and then its key. Those that take no part come last.
  TR_HOST_DEVICE Offsets Labelled(int64_t i, int64_t& listed_at) const {
    Offsets at = origin;
    listed_at = listed.size.Quotient(i);
    Advance(at, listed_kept, listed_at);
    Advance(at, listed, i - listed_at * listed.size.value());
    return at;
  }
  TR_HOST_DEVICE uint32_t Key(int64_t listed_at, int64_t group) const {
    return static_cast<uint32_t>(group < 0 ? segments : listed_at * groups.value() + group);
  }
  TR_HOST_DEVICE int64_t labels() const { return listed.size.value() * listed_kept.size.value(); }
  TR_HOST_DEVICE int64_t outputs() const { return segments * kept.size.value(); }

  TR_HOST_DEVICE Stretch Whole(int64_t segment) const {
    const int64_t run = reduced.size.value();
    if (grouping != Groups::kSorted) return {segment, 0, run};
    return {segment, starts[segment] * run, starts[segment + 1] * run};
  }
  TR_HOST_DEVICE bool IsLong(Stretch whole) const {
    return grouping == Groups::kFiltered || whole.end - whole.begin > chunk.value();
  }

  TR_HOST_DEVICE bool has_ledger() const { return ledger.copies > 0; }
  TR_HOST_DEVICE int64_t Column(int64_t segment, int64_t i) const { return i * segments + segment; }

  // The most terms of an output's sum.
  int64_t longest_recount() const {
    return has_ledger() ? Ledger::kRows : listed.size.value() * reduced.size.value();
  }

  // A chunk can hold the end of one long segment and the start of another. If it is filtered, it
  // has a slot for each segment.
  TR_HOST_DEVICE int64_t slots_per_chunk() const {
    return grouping == Groups::kSorted ? 2 : segments;
  }
  TR_HOST_DEVICE int64_t SlotOf(Stretch whole, int64_t number) const {
    const bool second = number * chunk.value() < whole.begin;
    return number * slots_per_chunk() + (grouping == Groups::kSorted ? second : whole.segment);
  }
  // What goes into a slot that is not filtered. It may be empty.
  TR_HOST_DEVICE Stretch Part(int64_t slot) const {
    const bool sorted = grouping == Groups::kSorted;
    const bool second = sorted && (slot & 1) != 0;
    const int64_t begin = (sorted ? slot >> 1 : slot) * chunk.value();
    const int64_t end = begin + chunk.value();
    const int64_t segment = sorted ? SegmentOf(second ? end - 1 : begin) : 0;
    if (segment == segments) return {};
    const Stretch whole = Whole(segment);
    if (!IsLong(whole) || (second && whole.begin <= begin)) return {};
    return {segment, std::max(begin, whole.begin), std::min(end, whole.end)};
  }

  Offsets origin;
  int64_t index_offset = 0;
  Range kept, reduced, listed_kept, listed;
  Groups grouping = Groups::kNone;
  // Each label has `bins` groups.
  Divisor groups, bins;
  int64_t label_step = 0;
  int64_t segments = 1;
  Divisor chunk;
  // 0 if no segment can be long.
  int64_t chunks = 0;
  // Once sorted: the positions in `listed`, and where each segment starts among them.
  const uint32_t* order = nullptr;
  const uint32_t* starts = nullptr;
  // It takes the place of the slots.
  Ledger ledger;
  std::array<JointDim, 32> dims;

 private:
  TR_HOST_DEVICE int64_t SegmentOf(int64_t element) const {
    const int64_t member = reduced.size.Quotient(element);
    int64_t segment = 0;
    for (int64_t left = segments + 1; left > 1; left -= left / 2)
      segment += starts[segment + left / 2] <= member ? left / 2 : 0;
    return segment;
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_WALK_H_
