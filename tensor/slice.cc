#include "tensor/slice.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// What stands between two commas of a subscript.
struct Item {
  enum class Kind : uint8_t { kIndex, kRange, kEllipsis, kNewAxis };

  Kind kind;
  size_t position;
  // An index is held in `start`.
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;

  bool takes_a_dimension() const { return kind == Kind::kIndex || kind == Kind::kRange; }
};

struct Range {
  int64_t first;
  int64_t count;
};

// The positions that a range picks from `size`, clamped as Python clamps them.
Range Resolve(const Item& item, int64_t size) {
  const bool forward = item.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + size;
  const auto clamp = [&](int64_t at) { return std::clamp(at < 0 ? at + size : at, low, high); };
  const int64_t first = item.start ? clamp(*item.start) : (forward ? low : high);
  const int64_t stop = item.stop ? clamp(*item.stop) : (forward ? high : low);
  const int64_t distance = forward ? stop - first : first - stop;
  return {first, distance <= 0 ? 0 : (distance - 1) / (forward ? item.step : -item.step) + 1};
}

// A view of some of the elements of `base`.
absl::StatusOr<View> Within(const View& base, const Extents& shape, const Extents& strides,
                            int64_t offset) {
  // A scalar has no strides, so at offset 0 it must fill its buffer.
  const int64_t elements = shape.empty() ? offset + 1 : base.span_end();
  return View::Create(base.dtype(), shape, strides, offset, elements * SizeOf(base.dtype()));
}

absl::StatusOr<View> Transpose(const View& base) {
  return Within(base, Extents(base.shape().rbegin(), base.shape().rend()),
                Extents(base.strides().rbegin(), base.strides().rend()), base.offset());
}

class Slicer {
 public:
  explicit Slicer(std::string_view text) : text_(text) {}

  absl::StatusOr<View> Apply(View view) {
    while (SkipSpaces() < text_.size()) {
      if (Take(".T")) {
        TR_ASSIGN_OR_RETURN(view, Transpose(view));
      } else if (Take("[")) {
        TR_ASSIGN_OR_RETURN(const std::vector<Item> items, ReadSubscript());
        TR_ASSIGN_OR_RETURN(view, Subscript(view, items));
      } else {
        return Error(at_, "expected [ or .T, as in [:, :3]");
      }
    }
    return view;
  }

 private:
  absl::Status Error(size_t position, std::string_view what) const {
    return absl::InvalidArgumentError(
        absl::StrFormat("\"%s\", column %d: %s", absl::CHexEscape(text_), position + 1, what));
  }

  size_t SkipSpaces() {
    while (at_ < text_.size() && absl::ascii_isspace(text_[at_])) ++at_;
    return at_;
  }

  bool Take(std::string_view token) {
    if (!text_.substr(SkipSpaces()).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  // Saturates, since Python allows a bound of any size. The result can always be negated.
  std::optional<int64_t> ReadInteger() {
    const size_t before = at_;
    const bool negative = Take("-");
    if (!negative) Take("+");
    const size_t digits = SkipSpaces();
    while (at_ < text_.size() && absl::ascii_isdigit(text_[at_])) ++at_;
    if (at_ == digits) {
      at_ = before;
      return std::nullopt;
    }
    int64_t magnitude = 0;
    if (!absl::SimpleAtoi(text_.substr(digits, at_ - digits), &magnitude)) {
      magnitude = std::numeric_limits<int64_t>::max();
    }
    return negative ? -magnitude : magnitude;
  }

  std::optional<int64_t> ReadBound() { return Take("None") ? std::nullopt : ReadInteger(); }

  absl::StatusOr<Item> ReadItem() {
    const size_t position = SkipSpaces();
    if (Take("...")) return Item{Item::Kind::kEllipsis, position};
    if (Take("np.newaxis") || Take("numpy.newaxis")) return Item{Item::Kind::kNewAxis, position};
    const std::optional<int64_t> start = ReadBound();
    if (at_ > position && !text_.substr(SkipSpaces()).starts_with(':')) {
      return Item{start ? Item::Kind::kIndex : Item::Kind::kNewAxis, position, start};
    }
    if (!Take(":")) return Error(position, "expected an integer, start:stop:step, ... or None");
    Item range{Item::Kind::kRange, position, start, ReadBound()};
    if (Take(":")) range.step = ReadBound().value_or(1);
    if (range.step == 0) return Error(position, "the step must not be 0");
    return range;
  }

  // Reads what follows the opening bracket.
  absl::StatusOr<std::vector<Item>> ReadSubscript() {
    std::vector<Item> items;
    while (true) {
      TR_ASSIGN_OR_RETURN(items.emplace_back(), ReadItem());
      const bool comma = Take(",");
      if (Take("]")) return items;
      if (!comma) return Error(at_, "expected , or ]");
    }
  }

  // How many dimensions no item names: those of the ellipsis, or else the trailing ones.
  absl::StatusOr<int> CountUnnamed(const View& base, const std::vector<Item>& items) const {
    int unnamed = base.rank();
    int ellipses = 0;
    for (const Item& item : items) {
      if (item.kind == Item::Kind::kEllipsis && ++ellipses > 1) {
        return Error(item.position, "a subscript may hold only one ...");
      }
      if (item.takes_a_dimension() && --unnamed < 0) {
        return Error(item.position,
                     absl::StrFormat("too many indices for shape %s", ShapeToString(base.shape())));
      }
    }
    return unnamed;
  }

  absl::StatusOr<View> Subscript(const View& base, const std::vector<Item>& items) const {
    TR_ASSIGN_OR_RETURN(const int unnamed, CountUnnamed(base, items));
    Extents shape;
    Extents strides;
    int64_t offset = base.offset();
    int dim = 0;
    const auto keep_until = [&](int end) {
      for (; dim < end; ++dim) {
        shape.push_back(base.shape()[dim]);
        strides.push_back(base.strides()[dim]);
      }
    };
    for (const Item& item : items) {
      switch (item.kind) {
        case Item::Kind::kEllipsis:
          keep_until(dim + unnamed);
          break;
        case Item::Kind::kNewAxis:
          shape.push_back(1);
          strides.push_back(0);
          break;
        case Item::Kind::kIndex: {
          const int64_t size = base.shape()[dim];
          const int64_t index = item.start.value_or(0);
          if (index < -size || index >= size) {
            return Error(
                item.position,
                absl::StrFormat("the index is outside dimension %d, of size %d", dim, size));
          }
          offset += (index < 0 ? index + size : index) * base.strides()[dim++];
          break;
        }
        case Item::Kind::kRange: {
          // A product is taken only where it is a distance inside `base`, so none overflows.
          const Range range = Resolve(item, base.shape()[dim]);
          const int64_t stride = base.strides()[dim++];
          shape.push_back(range.count);
          strides.push_back(range.count > 1 ? stride * item.step : 0);
          if (range.count > 0) offset += range.first * stride;
          break;
        }
      }
    }
    keep_until(base.rank());
    absl::StatusOr<View> view = Within(base, shape, strides, offset);
    if (!view.ok()) return Error(items.back().position, view.status().message());
    return view;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

absl::StatusOr<View> Slice(const View& base, std::string_view numpy_syntax) {
  return Slicer(numpy_syntax).Apply(base);
}

}  // namespace tensorreduce
