// The digits of sums that are too long for a cell, as states keep them (docs/state-format.md).

#ifndef TENSORREDUCE_KERNELS_STATE_TERMS_H_
#define TENSORREDUCE_KERNELS_STATE_TERMS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensorreduce {

// Outputs are taken in blocks of this many. A block's Pairs are its slots.
inline constexpr int64_t kBlockOutputs = 4096;
// Squares of float64s, with weights of their own and of their input, stay within these places.
inline constexpr int kMaxPlace = 144;

// Adds digit * 2^(32 * place) to a slot.
struct Term {
  uint16_t slot;
  int16_t place;
  int32_t digit;

  bool operator==(const Term&) const = default;
};

// In order of slot.
using Terms = std::vector<Term>;

inline int64_t BytesOf(const Terms& terms) {
  return static_cast<int64_t>(terms.size() * sizeof(Term));
}

// The terms of each block.
class Spills {
 public:
  // Needed before the blocks are changed.
  void Resize(int64_t outputs) { blocks_.resize((outputs + kBlockOutputs - 1) / kBlockOutputs); }
  Terms& operator[](int64_t block) { return blocks_[block]; }
  const Terms& operator[](int64_t block) const;

  // Of the terms alone.
  int64_t bytes() const;

  // Writes the blocks of the outputs [first, end), or reads them from the start of `bytes`. `first`
  // starts a block. False if they are damaged.
  void Write(int64_t first, int64_t end, std::string& bytes) const;
  [[nodiscard]] bool Read(int64_t first, int64_t end, int slots_per_output,
                          std::string_view& bytes);

 private:
  std::vector<Terms> blocks_;
};

// The same for one list.
void WriteTerms(const Terms& terms, std::string& bytes);
[[nodiscard]] bool ReadTerms(int64_t slots, std::string_view& bytes, Terms& terms);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_TERMS_H_
