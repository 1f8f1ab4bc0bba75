#include "tensor/io/csv/sample.h"

#include <utility>

#include "tensor/io/csv/cell.h"

namespace tensorreduce {
namespace {

struct Fit {
  // The bytes of the cells that hold values, in rows of several cells and of one.
  size_t split = 0;
  size_t unsplit = 0;
  bool splits = false;
  // Whether some row holds both numbers and text.
  bool mixed = false;
};

Fit Try(std::string_view text, char delimiter) {
  Fit fit;
  for (const Row& row : TakeSample(RowReader(text, 1, delimiter)).rows) {
    fit.splits |= row.cells.size() > 1;
    bool words = false;
    size_t bytes = 0;
    for (const std::string_view cell : row.cells) {
      if (Classify(cell).kind == CellClass::kText) {
        words = true;
      } else {
        bytes += cell.size();
      }
    }
    (row.cells.size() > 1 ? fit.split : fit.unsplit) += bytes;
    fit.mixed |= words && bytes > 0;
  }
  return fit;
}

}  // namespace

Sample TakeSample(RowReader reader) {
  constexpr size_t kEnoughBytes = 1 << 20;
  constexpr size_t kFewestRows = 4;
  Sample sample;
  size_t bytes = 0;
  while (sample.rows.size() < (bytes < kEnoughBytes ? kSampleRows : kFewestRows)) {
    Row row;
    const absl::StatusOr<bool> more = reader.Next(row);
    sample.error = more.status();
    if (!more.value_or(false)) break;
    bytes += row.text.size();
    sample.rows.push_back(std::move(row));
  }
  return sample;
}

char InferDelimiter(std::string_view text, std::optional<char> decimal) {
  char best = kNoDelimiter;
  char any = kNoDelimiter;
  size_t most = 0;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    const Fit fit = Try(text, delimiter);
    if (fit.splits && any == kNoDelimiter) any = delimiter;
    if (fit.split > most) {
      best = delimiter;
      most = fit.split;
    }
  }
  const size_t alone = Try(text, kNoDelimiter).unsplit;
  if (best == ',' && decimal == ',' && alone >= most) return kNoDelimiter;
  // Labels hold spaces too often for those to compete, except as padding mixed with tabs.
  const Fit spaced = Try(text, ' ');
  if (best == '\t' && spaced.split > most && !spaced.mixed) return ' ';
  if (best != kNoDelimiter) return best;
  if (spaced.split > spaced.unsplit) return ' ';
  // With no values, the header's delimiter gives the best message.
  return alone > 0 ? kNoDelimiter : any;
}

}  // namespace tensorreduce
