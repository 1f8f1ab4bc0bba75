#include "bench/cases.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensor/slice.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

using Fields = std::vector<std::string_view>;

constexpr std::string_view kRequiredColumns[] = {"name",       "op",   "dtype",
                                                 "base_shape", "view", "dims"};

constexpr std::pair<std::string_view, DType> kDTypes[] = {
    {"bool", DType::kBool},   {"i8", DType::kInt8},           {"i16", DType::kInt16},
    {"i32", DType::kInt32},   {"i64", DType::kInt64},         {"u8", DType::kUint8},
    {"u16", DType::kUint16},  {"u32", DType::kUint32},        {"u64", DType::kUint64},
    {"f16", DType::kFloat16}, {"bf16", DType::kBFloat16},     {"f32", DType::kFloat32},
    {"f64", DType::kFloat64}, {"e4m3", DType::kFloat8E4M3FN}, {"e5m2", DType::kFloat8E5M2},
};

// Beyond any memory, and low enough that no count of bytes overflows.
constexpr int64_t kMaxElements = int64_t{1} << 48;

template <typename T, size_t kSize>
std::optional<T> Find(const std::pair<std::string_view, T> (&table)[kSize], std::string_view key) {
  for (const auto& [name, value] : table) {
    if (name == key) return value;
  }
  return std::nullopt;
}

// Empty when the header or the row lacks the column, but not null, which StrSplit would skip.
std::string_view Field(const Fields& header, const Fields& row, std::string_view column) {
  const size_t at = std::ranges::find(header, column) - header.begin();
  return at < std::min(header.size(), row.size()) ? row[at] : "";
}

absl::Status Wrong(std::string_view column, std::string_view text, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(column, " '", absl::CEscape(text), "' ", problem));
}

absl::StatusOr<Extents> ParseShape(std::string_view text, int64_t shrink) {
  Extents shape;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(word, &shape.emplace_back()) || shape.back() < 1) {
      return Wrong("base_shape", text, "must be positive sizes, as in 8,1024");
    }
  }
  int64_t& largest = *std::ranges::max_element(shape);
  largest = std::max<int64_t>(largest / shrink, 1);
  if (shape.size() > kMaxRank || ElementCount(shape).value_or(kMaxElements) >= kMaxElements) {
    return Wrong("base_shape", text, "is too large");
  }
  return shape;
}

absl::StatusOr<std::vector<int>> ParseDims(std::string_view text, int rank) {
  std::vector<int> dims;
  if (text == "all") {
    dims.resize(rank);
    std::iota(dims.begin(), dims.end(), 0);
    return dims;
  }
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    int dim = 0;
    if (!absl::SimpleAtoi(word, &dim) || dim < -rank || dim >= rank) {
      return Wrong("dims", text, absl::StrCat("must be 'all' or dims of a view of rank ", rank));
    }
    dims.push_back(dim < 0 ? dim + rank : dim);
  }
  std::ranges::sort(dims);
  if (std::ranges::adjacent_find(dims) != dims.end()) return Wrong("dims", text, "repeats a dim");
  return dims;
}

absl::StatusOr<Function> ParseFunction(std::string_view column, std::string_view text) {
  if (text.empty() || text == "-") return Function::kNone;
  for (int number = 1; const std::optional<Function> pre = FunctionFromNumber(number); ++number) {
    if (Name(*pre) == text) return *pre;
  }
  return Wrong(column, text, "is unknown");
}

absl::StatusOr<Case> ParseRow(const Fields& header, const Fields& row, int64_t shrink) {
  const auto field = [&](std::string_view column) { return Field(header, row, column); };
  const std::optional<Op> scan = OpFromScanName(field("op"));
  const std::optional<Op> op = scan ? scan : OpFromName(field("op"));
  if (!op) return Wrong("op", field("op"), "is unknown");
  if (InfoOf(*op).Has(kOrders)) return Wrong("op", field("op"), "is timed by bench/order.py");
  const std::optional<DType> dtype = Find(kDTypes, field("dtype"));
  if (!dtype) return Wrong("dtype", field("dtype"), "is unknown");
  TR_ASSIGN_OR_RETURN(const Extents shape, ParseShape(field("base_shape"), shrink));
  const std::string_view slice = field("view") == "-" ? "" : field("view");
  TR_ASSIGN_OR_RETURN(View view, Slice(View::Dense(*dtype, shape), slice));
  if (view.size() == 0) return Wrong("view", slice, "has no elements to time");
  TR_ASSIGN_OR_RETURN(std::vector<int> dims, ParseDims(field("dims"), view.rank()));
  TR_ASSIGN_OR_RETURN(const Function pre, ParseFunction("pre", field("pre")));
  if (scan && dims.size() != 1) return Wrong("dims", field("dims"), "must be one dim for a scan");
  if (scan && pre != Function::kNone) return Wrong("pre", field("pre"), "can't go with a scan");
  Case spec{*op, scan.has_value(), pre, std::move(view), std::move(dims)};
  TR_ASSIGN_OR_RETURN(spec.post, ParseFunction("post", field("post")));
  const std::string_view out = field("out_dtype");
  spec.out_dtype = Find(kDTypes, out);
  if (!spec.out_dtype && !out.empty() && out != "-") return Wrong("out_dtype", out, "is unknown");
  spec.prior = field("prior") == "yes";
  spec.with_stats = field("with_stats") == "yes";
  if (scan && spec.with_stats)
    return Wrong("op", field("op"), "must be a reduction, for with_stats");
  if ((spec.post != Function::kNone || spec.out_dtype || spec.prior) &&
      (scan || *op != Op::kSum || !IsFloat(*dtype))) {
    return Wrong("op", field("op"), "must be a sum of floats, for post, out_dtype or prior");
  }
  return spec;
}

}  // namespace

absl::StatusOr<std::vector<NamedCase>> ParseCases(std::string_view tsv, int64_t shrink) {
  std::vector<Fields> rows;
  for (const std::string_view line : absl::StrSplit(tsv, '\n', absl::SkipWhitespace())) {
    if (!line.starts_with('#')) rows.push_back(absl::StrSplit(absl::StripSuffix(line, "\r"), '\t'));
  }
  for (const std::string_view column : kRequiredColumns) {
    if (rows.empty() || Field(rows[0], rows[0], column).empty()) {
      return Wrong("column", column, "is missing from the tab-separated header");
    }
  }
  std::vector<NamedCase> cases;
  for (size_t i = 1; i < rows.size(); ++i) {
    cases.push_back({absl::Utf8SafeCEscape(Field(rows[0], rows[i], "name")),
                     ParseRow(rows[0], rows[i], shrink)});
  }
  return cases;
}

}  // namespace tensorreduce::bench
