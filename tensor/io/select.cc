#include "tensor/io/select.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/errors.h"

namespace tensorreduce {
namespace {

// The edits that turn `part` into some part of `name`, ignoring case and wildcards.
size_t Distance(std::string_view part, std::string_view name) {
  constexpr size_t kMostCompared = 128;
  name = name.substr(0, kMostCompared);
  std::vector<size_t> row(name.size() + 1, 0);
  for (const char wanted : part.substr(0, kMostCompared)) {
    if (wanted == '*') continue;
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const bool same = absl::ascii_tolower(wanted) == absl::ascii_tolower(name[i - 1]);
      diagonal = std::exchange(row[i], std::min({diagonal + !same, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return std::ranges::min(row);
}

absl::Status NoMatch(absl::Span<const std::string_view> names, std::string_view pattern) {
  std::string advice = "the file holds none";
  if (names.size() == 1 && names.front().empty()) {
    advice = "the file holds one tensor, which has no name";
  } else if (!names.empty()) {
    std::vector<std::pair<size_t, size_t>> ranked;
    ranked.reserve(names.size());
    for (size_t i = 0; i < names.size(); ++i) ranked.emplace_back(Distance(pattern, names[i]), i);
    std::ranges::sort(ranked);
    std::vector<std::string_view> nearest;
    nearest.reserve(names.size());
    for (const auto& [distance, i] : ranked) nearest.push_back(names[i]);
    advice = "the file holds " + QuotedList(nearest);
  }
  return absl::NotFoundError(
      absl::StrCat("--tensor ", Quoted(pattern), " matches no tensor; ", advice));
}

}  // namespace

absl::StatusOr<std::vector<size_t>> SelectNames(absl::Span<const std::string_view> names,
                                                absl::Span<const std::string> patterns,
                                                bool only_one) {
  std::vector<bool> picked(names.size(), patterns.empty());
  for (const std::string& pattern : patterns) {
    const bool exact = std::ranges::find(names, pattern) != names.end();
    bool matched = false;
    for (size_t i = 0; i < names.size(); ++i) {
      if (exact ? names[i] == pattern
                : fnmatch(pattern.c_str(), std::string(names[i]).c_str(), 0) == 0) {
        picked[i] = matched = true;
      }
    }
    if (!matched) return NoMatch(names, pattern);
  }

  std::vector<size_t> positions;
  std::vector<std::string_view> chosen;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!picked[i]) continue;
    positions.push_back(i);
    chosen.push_back(names[i]);
  }
  if (!only_one || positions.size() == 1) return positions;
  if (positions.empty()) return Invalid("the file holds no tensors");
  return Invalid(patterns.empty() ? "the file holds " : "--tensor matches ", positions.size(),
                 " tensors; pick one with --tensor: ", QuotedList(chosen));
}

}  // namespace tensorreduce
