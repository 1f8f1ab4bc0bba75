#include "tensor/io/npy/npy_header.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr size_t kLengthOffset = kNpyMagic.size() + 2;

// NumPy's kind and width, as in "f4".
std::string TypeCode(DType dtype) {
  std::string_view kind = "b";
  if (IsFloat(dtype)) kind = "f";
  if (IsSignedInteger(dtype)) kind = "i";
  if (IsUnsignedInteger(dtype)) kind = "u";
  return absl::StrCat(kind, SizeOf(dtype));
}

std::string_view DescribeUnsupported(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'c':
      return "complex numbers";
    case 'S':
    case 'U':
      return "strings";
    case 'M':
    case 'm':
      return "dates or durations";
    case 'V':
      return "untyped bytes";
    case 'f':
      return "floats of an unsupported width";
    default:
      return "elements of an unknown type";
  }
}

absl::Status Unsupported(std::string_view what) {
  return Invalid("holds ", what, "; only bool, integers, float16, float32 and float64 can be read");
}

template <typename... Parts>
absl::Status Damaged(const Parts&... parts) {
  return Invalid("damaged .npy header: ", parts...);
}

// What NumPy saves for the types of ml_dtypes that tensors have. Many others are "V1" too.
constexpr std::pair<std::string_view, DType> kUntyped[] = {
    {"V2", DType::kBFloat16}, {"V1", DType::kFloat8E4M3FN}, {"f1", DType::kFloat8E5M2}};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }, with keys in any order.
class DictParser {
 public:
  DictParser(std::string_view text, std::optional<DType> untyped)
      : rest_(text), untyped_(untyped) {}

  absl::StatusOr<NpyHeader> Parse() {
    if (!Take("{")) return Expected("{");
    std::set<std::string_view> keys;
    while (!Take("}")) {
      TR_ASSIGN_OR_RETURN(const std::string_view key, ReadString());
      if (!keys.insert(key).second) return Damaged(key, " is given twice");
      if (!Take(":")) return Expected(":");
      TR_RETURN_IF_ERROR(ReadValue(key));
      if (!Take(",") && !Sees("}")) return Expected(", or }");
    }
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Expected("only padding after }");
    for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
      if (!keys.contains(key)) return Damaged(key, " is missing");
    }
    return header_;
  }

 private:
  static std::string Excerpt(std::string_view text) {
    return absl::StrCat("\"", absl::CHexEscape(text.substr(0, 24)), "\"");
  }
  absl::Status Expected(std::string_view what) const {
    return Damaged("expected ", what, " at ", Excerpt(rest_));
  }

  bool Sees(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.starts_with(token);
  }

  bool Take(std::string_view token) {
    if (!Sees(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  absl::StatusOr<std::string_view> ReadString() {
    const size_t end = Sees("'") || Sees("\"") ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) return Expected("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::Status ReadValue(std::string_view key) {
    if (key == "descr") return ReadDescr();
    if (key == "shape") return ReadShape();
    if (key != "fortran_order") return Damaged("unknown key ", Excerpt(key));
    header_.fortran_order = Take("True");
    return header_.fortran_order || Take("False") ? absl::OkStatus() : Expected("True or False");
  }

  absl::Status ReadDescr() {
    if (Sees("[") || Sees("(") || Sees("{")) return Unsupported("a structured array");
    TR_ASSIGN_OR_RETURN(const std::string_view descr, ReadString());
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const DType dtype : kAllDTypes) {
      if (NumPyHas(dtype) && code == TypeCode(dtype)) {
        header_.dtype = dtype;
        header_.big_endian = descr.starts_with('>') && SizeOf(dtype) > 1;
        return absl::OkStatus();
      }
    }
    for (const auto& [untyped_code, dtype] : kUntyped) {
      if (code != untyped_code) continue;
      if (untyped_ != dtype && !(code == "V1" && untyped_ == DType::kFloat8E5M2)) {
        return Invalid("holds elements of a type that NumPy lacks (", Excerpt(descr),
                       "); if it is ", Name(dtype), ", give --dtype ", Name(dtype),
                       ", and otherwise save x.astype(numpy.float32)");
      }
      header_.dtype = untyped_.value_or(dtype);
      header_.untyped = true;
      header_.big_endian = descr.starts_with('>') && SizeOf(dtype) > 1;
      return absl::OkStatus();
    }
    if (code.starts_with('O')) {
      return Invalid(
          "holds pickled Python objects, which can run code when loaded and are never "
          "read; save an array of numbers, such as x.astype(float), or each part of a "
          "ragged one with numpy.savez");
    }
    return Unsupported(absl::StrCat(DescribeUnsupported(code), " (", Excerpt(descr), ")"));
  }

  absl::Status ReadShape() {
    if (!Take("(")) return Expected("a shape in parentheses");
    while (!Take(")")) {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (!absl::SimpleAtoi(digits, &header_.shape.emplace_back())) {
        return Expected("a size from 0 to 2^63 - 1");
      }
      rest_.remove_prefix(digits.size());
      Take("L");  // Python 2 marked long integers so.
      if (!Take(",") && !Sees(")")) return Expected(", or )");
    }
    return absl::OkStatus();
  }

  std::string_view rest_;
  std::optional<DType> untyped_;
  NpyHeader header_;
};

size_t DictOffset(const absl::Cord& file) {
  return kLengthOffset + (file[kNpyMagic.size()] == 1 ? 2 : 4);
}

absl::Status Truncated(const absl::Cord& file) {
  return Invalid("truncated: it ends after ", file.size(), " bytes, inside the .npy header");
}

absl::Status CheckDataSize(const NpyHeader& header, int64_t actual) {
  const std::string array =
      absl::StrCat("shape ", ShapeToString(header.shape), " of ", Name(header.dtype));
  const std::optional<int64_t> count = ElementCount(header.shape);
  int64_t needed = 0;
  if (!count || __builtin_mul_overflow(*count, SizeOf(header.dtype), &needed)) {
    return Damaged(array, " has 2^63 bytes or more");
  }
  if (actual == needed) return absl::OkStatus();
  // NumPy ignores extra bytes, but a reduction of part of the data would pass for the whole.
  return Invalid(absl::StrFormat("%s: %s needs %d bytes of data, but the file has %d",
                                 actual < needed ? "truncated" : "damaged, or more than one array",
                                 array, needed, actual));
}

Extents ColumnMajorStrides(const Extents& shape) {
  Extents strides = RowMajorStrides(Extents(shape.rbegin(), shape.rend()));
  std::ranges::reverse(strides);
  return strides;
}

}  // namespace

bool NumPyHas(DType dtype) {
  return !IsFloat(dtype) || dtype == DType::kFloat16 || SizeOf(dtype) >= 4;
}

absl::StatusOr<int64_t> NpyHeaderSize(const absl::Cord& file) {
  if (!file.StartsWith(kNpyMagic)) {
    std::string_view cause = "it does not start with \\x93NUMPY";
    if (file.empty()) cause = "it is empty";
    if (file.StartsWith("PK")) cause = "it is a zip archive, such as .npz";
    if (file.StartsWith("\x80")) cause = "it looks like a pickle";
    return Invalid("not a .npy file: ", cause);
  }
  if (file.size() < kLengthOffset) return Truncated(file);
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(file[at]); };
  const int major = byte(kNpyMagic.size());
  const int minor = byte(kNpyMagic.size() + 1);
  if (major < 1 || major > 3 || minor != 0) {
    return Invalid("is .npy version ", major, ".", minor, "; only 1.0, 2.0 and 3.0 can be read");
  }

  const size_t dict_offset = DictOffset(file);
  if (file.size() < dict_offset) return Truncated(file);
  size_t length = 0;
  for (size_t at = dict_offset; at-- > kLengthOffset;) length = length << 8 | byte(at);
  if (length > kMaxNpyHeaderBytes) {
    return Invalid("its header has ", length, " bytes; the limit is ", kMaxNpyHeaderBytes);
  }
  return dict_offset + length;
}

absl::StatusOr<NpyHeader> ParseNpyHeader(const absl::Cord& file, std::optional<DType> untyped) {
  TR_ASSIGN_OR_RETURN(const size_t size, NpyHeaderSize(file));
  if (file.size() < size) return Truncated(file);
  const std::string dict(file.Subcord(DictOffset(file), size - DictOffset(file)));
  TR_ASSIGN_OR_RETURN(NpyHeader header, DictParser(dict, untyped).Parse());
  header.data_offset = size;
  return header;
}

absl::StatusOr<View> NpyView(const NpyHeader& header, int64_t file_size) {
  if (header.shape.size() > kMaxRank) {
    return Invalid("its shape has ", header.shape.size(), " dimensions; the most is ", kMaxRank);
  }
  const int64_t bytes = file_size - static_cast<int64_t>(header.data_offset);
  TR_RETURN_IF_ERROR(CheckDataSize(header, bytes));
  const Extents strides = header.fortran_order ? ColumnMajorStrides(header.shape) : Extents();
  return View::Create(header.dtype, header.shape, strides, 0, bytes);
}

absl::StatusOr<absl::Cord> NpyElements(const NpyHeader& header, const absl::Cord& file,
                                       int64_t max_copied_bytes) {
  absl::Cord data = Transient(file.Subcord(header.data_offset, file.size()));
  if (!header.big_endian) return data;
  TR_RETURN_IF_ERROR(CheckUnpackedSize("the big-endian tensor", data.size(), max_copied_bytes));
  const int width = SizeOf(header.dtype);
  TR_ASSIGN_OR_RETURN(std::string bytes, ReadUnchanged(data, [&]() -> absl::StatusOr<std::string> {
                        return std::string(data);
                      }));
  for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
  return absl::Cord(std::move(bytes));
}

std::string MakeNpyHeader(DType dtype, absl::Span<const int64_t> shape) {
  constexpr size_t kDataAlignment = 64;
  constexpr size_t kDictOffset = kLengthOffset + 2;
  std::string dict =
      absl::StrFormat("{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                      SizeOf(dtype) == 1 ? '|' : '<', TypeCode(dtype), ShapeToString(shape));
  dict.append(kDataAlignment - 1 - (kDictOffset + dict.size()) % kDataAlignment, ' ');
  dict += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size() & 0xff),
                                          static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kNpyMagic, version_and_length, dict);
}

}  // namespace tensorreduce
