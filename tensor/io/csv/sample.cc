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
  bool quotes_fit = false;
  // Whether some row holds both numbers and text.
  bool mixed = false;
};

Fit Try(std::string_view text, char delimiter, const TextOptions& options) {
  const Sample sample = TakeSample(RowReader(text, 1, delimiter, options.na_values));
  Fit fit = {.quotes_fit = sample.error.ok()};
  for (const Row& row : sample.rows) {
    fit.splits |= row.cells.size() > 1;
    bool words = false;
    size_t bytes = 0;
    for (const std::string_view cell : row.cells) {
      if (IsText(cell)) {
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
  constexpr size_t kMostRows = 256;
  constexpr size_t kFewestRows = 4;
  Sample sample;
  size_t bytes = 0;
  for (Row row; sample.rows.size() < (bytes < kEnoughBytes ? kMostRows : kFewestRows);) {
    const absl::StatusOr<bool> more = reader.Next(row);
    sample.error = more.status();
    if (!more.value_or(false)) break;
    row.after_blank |= row.filled == 0;
    if (row.comment || row.filled == 0) continue;
    bytes += row.text.size();
    sample.rows.push_back(std::exchange(row, {}));
  }
  return sample;
}

char InferDelimiter(std::string_view text, const TextOptions& options) {
  char best = kNoDelimiter;
  char any = kNoDelimiter;
  size_t most = 0;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    const Fit fit = Try(text, delimiter, options);
    if (fit.splits && any == kNoDelimiter) any = delimiter;
    if (fit.split > most) {
      best = delimiter;
      most = fit.split;
    }
  }
  const Fit alone = Try(text, kNoDelimiter, options);
  if (best == ',' && options.decimal == ',' && alone.unsplit >= most) return kNoDelimiter;
  // Labels hold spaces too often for those to compete, except as padding mixed with tabs.
  const Fit spaced = Try(text, ' ', options);
  if (best == '\t' && spaced.split > most && !spaced.mixed) return ' ';
  if (best != kNoDelimiter) return best;
  if (any != kNoDelimiter && !spaced.quotes_fit) return any;
  if (spaced.split > spaced.unsplit) return ' ';
  // With no values, the header's delimiter gives the best message.
  return alone.unsplit > 0 ? kNoDelimiter : any;
}

}  // namespace tensorreduce
