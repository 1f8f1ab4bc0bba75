#include "kernels/state/terms.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tensorreduce {

const Terms& Spills::operator[](int64_t block) const {
  static const Terms* const none = new Terms;
  return block < std::ssize(blocks_) ? blocks_[block] : *none;
}

int64_t Spills::bytes() const {
  int64_t bytes = 0;
  for (const Terms& block : blocks_) bytes += BytesOf(block);
  return bytes;
}

void Spills::Write(int64_t first, int64_t end, std::string& bytes) const {
  for (; first < end; first += kBlockOutputs) WriteTerms((*this)[first / kBlockOutputs], bytes);
}

bool Spills::Read(int64_t first, int64_t end, int slots_per_output, std::string_view& bytes) {
  Resize(end);
  for (; first < end; first += kBlockOutputs) {
    const int64_t slots = std::min(end - first, kBlockOutputs) * slots_per_output;
    if (!ReadTerms(slots, bytes, blocks_[first / kBlockOutputs])) return false;
  }
  return true;
}

void WriteTerms(const Terms& terms, std::string& bytes) {
  const auto count = static_cast<uint32_t>(terms.size());
  bytes.append(reinterpret_cast<const char*>(&count), sizeof count);
  bytes.append(reinterpret_cast<const char*>(terms.data()), count * sizeof(Term));
}

bool ReadTerms(int64_t slots, std::string_view& bytes, Terms& terms) {
  uint32_t count = 0;
  if (bytes.copy(reinterpret_cast<char*>(&count), sizeof count) < sizeof count) return false;
  bytes.remove_prefix(sizeof count);
  if (count > bytes.size() / sizeof(Term)) return false;
  terms.resize(count);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(terms.data()), count * sizeof(Term)));
  const auto out_of_order = [](Term a, Term b) {
    return std::pair(a.slot, a.place) >= std::pair(b.slot, b.place);
  };
  const auto out_of_range = [&](Term term) {
    return term.slot >= slots || std::abs(term.place) > kMaxPlace;
  };
  return std::ranges::adjacent_find(terms, out_of_order) == terms.end() &&
         std::ranges::none_of(terms, out_of_range);
}

}  // namespace tensorreduce
