// CSV and TSV in the table of formats. The steps of reading are in csv/.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/csv/columns.h"
#include "tensor/io/csv/layout.h"
#include "tensor/io/elements.h"
#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/status_macros.h"
#include "wx/convauto.h"

namespace tensorreduce {
namespace {

// Without a dtype, it is float64 and rounds no integer.
absl::Status StoreCell(std::string_view text, char decimal, absl::Span<const double> missing,
                       std::optional<DType> asked, char* out) {
  std::optional<CellValue> cell = ParseCell(text, decimal);
  if (!cell) {
    const CellClass found = Classify(text);
    if (decimal == '.' ? found.with_point : found.with_comma)
      return Invalid("is too large for float64");
    return Invalid("is not a number with --decimal '", std::string_view(&decimal, 1), "'");
  }
  if (absl::c_linear_search(missing, cell->value.ToDouble())) cell = ParseCell("nan", decimal);
  const Scalar& value = cell->value;
  const DType dtype = asked.value_or(DType::kFloat64);
  const double real = value.ToDouble();
  const bool beyond_exact = std::fabs(real) >= 0x1p53;
  if (!asked && cell->whole && beyond_exact &&
      (value.is_float() || std::fabs(real) >= 0x1p127 ||
       static_cast<Int128>(real) != value.integer())) {
    return Invalid(
        "is an integer that float64 would round; give --dtype int64 or uint64 to keep it, "
        "--dtype float64 to round it, or leave it out with --columns");
  }
  const bool rounded = !IsFloat(dtype) && value.is_float() && beyond_exact;
  if (rounded || !value.Store(dtype, out) ||
      (asked && std::isfinite(real) && !std::isfinite(Scalar::Load(dtype, out).ToDouble()))) {
    return Invalid("doesn't fit --dtype ", Name(dtype), value.is_nan() ? ", which has no NaN" : "");
  }
  return absl::OkStatus();
}

// Gives UTF-8. Reads what a byte-order mark says, or else UTF-8, or else Windows-1252. It converts
// all or nothing, by way of one wchar_t for each character.
absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  // wxWidgets fills its caches with no lock, and would print an assertion for a bad code point.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  wxDisableAsserts();
  const wxCharBuffer text = wxConvUTF8.cWC2MB(
      wxConvAuto(wxFONTENCODING_CP1252).cMB2WC(bytes.data(), bytes.size(), nullptr));
  if (text.length() > 0) return std::string(text.data(), text.length());
  return Invalid("has no text, or is damaged or in an unknown encoding; save it as UTF-8");
}

absl::Status CheckNoZeroBytes(std::string_view text) {
  const size_t zero = text.find('\0');
  if (zero == text.npos) return absl::OkStatus();
  int64_t line = 0;
  for (text = text.substr(0, zero + 1); !text.empty(); TakeLine(text)) ++line;
  return Invalid("line ", line,
                 " has a zero byte, so this is damaged text, UTF-16 without a byte-order mark, or "
                 "no text; for raw bytes, give --input-format raw and --dtype");
}

// Whether in some column, row `at` is the sum of the rows above it or below it, but for rounding.
bool AddsUp(std::string_view table, DType dtype, int64_t width, int64_t at) {
  const int64_t count = std::ssize(table) / SizeOf(dtype);
  const auto sum = [&](int64_t begin, int64_t end) {
    double total = 0;
    for (int64_t i = begin; i < end; i += width) {
      const double x = Scalar::Load(dtype, &table[i * SizeOf(dtype)]).ToDouble();
      if (std::isfinite(x)) total += x;
    }
    return total;
  };
  for (int64_t i = at * width; i < (at + 1) * width; ++i) {
    const double own = sum(i, i + 1);
    for (const double others : {sum(i % width, i), sum(i + width, count)}) {
      if (std::fabs(others - own) < 0.02 * std::fabs(own)) return true;
    }
  }
  return false;
}

// The elements, row by row. Refuses a row of totals.
absl::StatusOr<std::string> ReadCells(const TableLayout& layout, const ColumnPlan& plan,
                                      const ReadOptions& options, std::vector<std::string>& notes) {
  // So that -999 also stands for -999.0.
  std::vector<double> missing;
  for (const std::string& text : options.text.na_values) {
    if (const auto cell = ParseCell(text, plan.decimal)) missing.push_back(cell->value.ToDouble());
  }
  const DType dtype = options.dtype.value_or(DType::kFloat64);
  const int64_t width = std::ssize(plan.columns);
  std::string table(plan.rows * width * SizeOf(dtype), '\0');
  char* out = table.data();
  int64_t rows = 0;
  // The first and the last row with a total's label: a subtotal and the grand total.
  std::vector<std::pair<int64_t, std::string>> totals;
  const auto store_row = [&](const Row& row) -> absl::Status {
    for (const size_t c : plan.columns) {
      const std::string_view cell = c < row.filled ? row.cells[c] : "";
      const absl::Status stored = StoreCell(cell, plan.decimal, missing, options.dtype, out);
      if (!stored.ok())
        return Invalid(CellPlace(row.line, c), ": ", Quoted(cell), " ", stored.message());
      out += SizeOf(dtype);
    }
    const auto label = std::ranges::find_if(row.cells, NamesTotal);
    if (label != row.cells.end() && !options.text.keep_totals && plan.rows > 1) {
      if (totals.size() == 2) totals.pop_back();
      totals.emplace_back(rows, absl::StrCat("line ", row.line, " is labelled ", Quoted(*label)));
    }
    ++rows;
    return absl::OkStatus();
  };
  std::vector<std::string> repeated_notes;
  TR_RETURN_IF_ERROR(ForEachRow(layout, options.text, repeated_notes, store_row));
  for (const auto& [at, what] : totals) {
    if (AddsUp(table, dtype, width, at))
      return Invalid(what, " and sums other rows; give --totals skip or --totals keep");
    notes.push_back(what + " but sums no other rows, so it is data; --totals skip leaves it out");
  }
  return table;
}

absl::StatusOr<TensorFile> Read(const SourceFile& source, const ReadOptions& options) {
  TR_RETURN_IF_ERROR(CheckUnpackedSize("decoding the text", source.bytes.size() * sizeof(wchar_t),
                                       options.max_unpacked_bytes));
  TR_ASSIGN_OR_RETURN(const std::string text, DecodeText(source.flat()));
  TR_RETURN_IF_ERROR(CheckNoZeroBytes(text));
  TensorFile file = {.is_text = true};
  TR_ASSIGN_OR_RETURN(const TableLayout layout, FindLayout(text, options.text, file.notes));
  TR_ASSIGN_OR_RETURN(const ColumnPlan plan, PlanColumns(layout, options.text, file.notes));

  const DType dtype = options.dtype.value_or(DType::kFloat64);
  const int64_t width = std::ssize(plan.columns);
  const int64_t count = plan.rows * width;
  TR_ASSIGN_OR_RETURN(const Extents shape,
                      FitShape(options.shape.value_or(Extents{plan.rows, width}), count));
  TR_RETURN_IF_ERROR(
      CheckUnpackedSize("the table", count * SizeOf(dtype), options.max_unpacked_bytes));
  TR_ASSIGN_OR_RETURN(std::string data, ReadCells(layout, plan, options, file.notes));
  file.members.push_back(
      {"", View::Dense(dtype, shape), [data = absl::Cord(std::move(data))] { return data; }});
  return file;
}

// A line for each run along the last dimension, or for each element of a vector.
template <char kDelimiter>
absl::StatusOr<absl::Cord> Encode(absl::Span<const NamedTensor> tensors) {
  const View& view = tensors.front().tensor.view;
  absl::Cord data = tensors.front().tensor.data;
  const char* const buffer = data.Flatten().data();
  const int64_t width = view.rank() < 2 ? 1 : view.shape().back();
  std::string text;
  int64_t written = 0;
  view.ForEachOffset([&](int64_t at) {
    text += ExactText(Scalar::Load(view.dtype(), buffer + at * SizeOf(view.dtype())));
    text += ++written % width == 0 ? '\n' : kDelimiter;
  });
  return absl::Cord(std::move(text));
}

}  // namespace

// They read alike, since an extension says little about the delimiter.
constinit const FileFormat kCsvFormat = {
    .name = "csv",
    .extensions = {".csv", ".txt"},
    .read = Read,
    .encode = Encode<','>,
};
constinit const FileFormat kTsvFormat = {
    .name = "tsv",
    .extensions = {".tsv", ".tab"},
    .read = Read,
    .encode = Encode<'\t'>,
};

}  // namespace tensorreduce
