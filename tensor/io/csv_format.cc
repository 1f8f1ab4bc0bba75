// CSV and TSV in the table of formats. The steps of reading are in csv/.

#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/csv/columns.h"
#include "tensor/io/csv/encoding.h"
#include "tensor/io/csv/layout.h"
#include "tensor/io/elements.h"
#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Without a dtype, it is float64 and rounds no integer.
absl::Status StoreCell(std::string_view text, char decimal, std::optional<DType> asked, char* out) {
  const std::optional<CellValue> cell = ParseCell(text, decimal);
  if (!cell) {
    const CellClass found = Classify(text);
    if (decimal == '.' ? found.with_point : found.with_comma)
      return Invalid("is too large for float64");
    return Invalid("is not a number with --decimal '", std::string_view(&decimal, 1), "'");
  }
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

absl::Status CheckNoZeroBytes(std::string_view text) {
  const size_t zero = text.find('\0');
  if (zero == text.npos) return absl::OkStatus();
  int64_t line = 0;
  for (text = text.substr(0, zero + 1); !text.empty(); TakeLine(text)) ++line;
  return Invalid("line ", line,
                 " has a zero byte, so this is damaged text or none; for raw bytes, "
                 "give --input-format raw and --dtype");
}

absl::StatusOr<TensorFile> Read(const Source& source, const ReadOptions& options) {
  TR_RETURN_IF_ERROR(
      CheckUnpackedSize("the text", source.bytes.size(), options.max_unpacked_bytes));
  std::string storage;
  TR_ASSIGN_OR_RETURN(const std::string_view text, DecodeText(source.flat(), storage));
  TR_RETURN_IF_ERROR(CheckNoZeroBytes(text));
  TensorFile file;
  TR_ASSIGN_OR_RETURN(TableLayout layout, FindLayout(text, options.text, file.notes));
  TR_ASSIGN_OR_RETURN(const ColumnPlan plan, PlanColumns(layout, options.text, file.notes));

  const DType dtype = options.dtype.value_or(DType::kFloat64);
  const auto width = static_cast<int64_t>(plan.columns.size());
  const int64_t count = plan.rows * width;
  TR_ASSIGN_OR_RETURN(const Extents shape,
                      FitShape(options.shape.value_or(Extents{plan.rows, width}), count));
  TR_RETURN_IF_ERROR(
      CheckUnpackedSize("the table", count * SizeOf(dtype), options.max_unpacked_bytes));
  std::string data(count * SizeOf(dtype), '\0');
  char* out = data.data();
  Row row;
  for (int64_t i = 0; i < plan.rows; ++i) {
    TR_RETURN_IF_ERROR(layout.body.Next(row).status());
    for (const size_t c : plan.columns) {
      const absl::Status stored = StoreCell(row.cells[c], plan.decimal, options.dtype, out);
      if (!stored.ok())
        return Invalid(CellPlace(row.line, c), ": ", Quoted(row.cells[c]), " ", stored.message());
      out += SizeOf(dtype);
    }
  }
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
