#include "client/cli/rendering/bars.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tensorreduce::cli {
namespace {

constexpr int kLongestBar = 40;
constexpr std::array<std::string_view, 9> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};

template <typename T>
std::vector<T> ItemsOf(const Tensor& tensor) {
  std::vector<T> items(tensor.view.size());
  std::memcpy(items.data(), std::string(tensor.data).data(), items.size() * sizeof(T));
  return items;
}

// With the fewest digits that tell them apart.
std::vector<std::string> Labels(const std::vector<double>& edges) {
  std::vector<std::string> labels(edges.size());
  for (int digits = 4;; ++digits) {
    bool distinct = true;
    for (size_t i = 0; i < edges.size(); ++i) {
      labels[i] = absl::StrFormat("%.*g", digits, edges[i]);
      distinct = distinct && (i == 0 || labels[i] != labels[i - 1] || edges[i] == edges[i - 1]);
    }
    if (distinct) return labels;
  }
}

}  // namespace

std::string RenderBars(const Tensor& counts, const Tensor& edges) {
  const std::vector<int64_t> heights = ItemsOf<int64_t>(counts);
  const std::vector<std::string> labels = Labels(ItemsOf<double>(edges));
  const auto width = static_cast<int>(std::ranges::max(labels, {}, &std::string::size).size());
  const int64_t tallest = std::max<int64_t>(std::ranges::max(heights), 1);
  std::string text;
  for (size_t i = 0; i < heights.size(); ++i) {
    absl::StrAppendFormat(&text, "[%*s, %*s%c  %*d%s", width, labels[i], width, labels[i + 1],
                          i + 1 < heights.size() ? ')' : ']',
                          static_cast<int>(absl::StrCat(tallest).size()), heights[i],
                          heights[i] > 0 ? "  " : "");
    // Rounded up, so that one outlier shows.
    auto eighths = static_cast<int>(std::ceil(8.0 * kLongestBar * static_cast<double>(heights[i]) /
                                              static_cast<double>(tallest)));
    for (; eighths > 0; eighths -= 8) text += kEighths[std::min(eighths, 8)];
    text += '\n';
  }
  return text;
}

}  // namespace tensorreduce::cli
