#include "tensor/format.h"

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "tensor/format_elements.h"
#include "tensor/scalar.h"

namespace tensorreduce {
namespace {

constexpr size_t kLineWidth = 75;
constexpr int64_t kMostShownInFull = 1000;
constexpr int64_t kEdgeItems = 3;
// Stands in a list of indices for those left out.
constexpr int64_t kGap = -1;

Scalar ElementAt(const Tensor& tensor, int64_t offset) {
  const DType dtype = tensor.view.dtype();
  const std::string bytes(tensor.data.Subcord(offset * SizeOf(dtype), SizeOf(dtype)));
  return Scalar::Load(dtype, bytes.data());
}

// Walks the shown elements twice, since the text of each depends on all the others.
class ArrayPrinter {
 public:
  explicit ArrayPrinter(const Tensor& tensor) : tensor_(tensor), view_(tensor.view) {}

  std::string Print() {
    std::vector<Scalar> values;
    Collect(0, view_.offset(), values);
    words_ = FormatElements(view_.dtype(), values);
    PrintBlock(0);
    return text_;
  }

 private:
  std::vector<int64_t> ShownIndices(int dim) const {
    const int64_t size = view_.shape()[dim];
    const bool summarize = view_.size() > kMostShownInFull && size > 2 * kEdgeItems;
    std::vector<int64_t> indices;
    for (int64_t i = 0; i < size; ++i) {
      if (summarize && i == kEdgeItems) {
        indices.push_back(kGap);
        i = size - kEdgeItems;
      }
      indices.push_back(i);
    }
    return indices;
  }

  void Collect(int dim, int64_t offset, std::vector<Scalar>& values) const {
    if (dim == view_.rank()) {
      values.push_back(ElementAt(tensor_, offset));
      return;
    }
    for (const int64_t i : ShownIndices(dim)) {
      if (i != kGap) Collect(dim + 1, offset + i * view_.strides()[dim], values);
    }
  }

  void NewLine(int newlines, int indent) {
    absl::StripTrailingAsciiWhitespace(&text_);
    text_.append(newlines, '\n');
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  void PrintBlock(int dim) {
    const int inner_dims = view_.rank() - 1 - dim;
    text_ += '[';
    for (const int64_t i : ShownIndices(dim)) {
      if (inner_dims == 0) {
        PrintWord(i == kGap ? std::string_view("...") : words_[next_word_++], /*first=*/i == 0);
        continue;
      }
      if (i != 0) NewLine(inner_dims, dim + 1);
      if (i == kGap) {
        text_ += "...";
      } else {
        PrintBlock(dim + 1);
      }
    }
    text_ += ']';
  }

  void PrintWord(std::string_view word, bool first) {
    if (!first) {
      text_ += ' ';
      // Every line leaves room for all the closing brackets.
      const size_t end = text_.size() - line_start_ + word.size() + view_.rank();
      if (end > kLineWidth) NewLine(1, view_.rank());
    }
    text_ += word;
  }

  const Tensor& tensor_;
  const View& view_;
  std::vector<std::string> words_;
  size_t next_word_ = 0;
  std::string text_;
  size_t line_start_ = 0;
};

}  // namespace

std::string Format(const Tensor& tensor) {
  const View& view = tensor.view;
  if (view.size() == 0) return "[]";
  if (view.rank() == 0) return FormatScalar(view.dtype(), ElementAt(tensor, view.offset()));
  return ArrayPrinter(tensor).Print();
}

}  // namespace tensorreduce
