// Reads a layout as tiles of keys: some elements of each of a group of neighbouring outputs.

#ifndef TENSORREDUCE_KERNELS_CPU_ORDER_KEY_TILES_H_
#define TENSORREDUCE_KERNELS_CPU_ORDER_KEY_TILES_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/order/loops.h"
#include "kernels/order/batches.h"

namespace tensorreduce::cpu {

struct Group {
  int64_t PositionOf(int output) const { return position + output * outputs.step; }

  int64_t offset;
  int64_t position;
  Dim outputs;
};

template <typename Word>
class KeyTiles {
 public:
  // What Read may write to keys that are not next to each other.
  static constexpr int kMostScattered = 128;

  // A group has at most `most` outputs, and only one unless that helps.
  KeyTiles(const Elements& elements, const Layout& layout, const std::byte* input, int64_t most)
      : elements(elements),
        order(elements),
        loops(KeyLoops<Word>::Best()),
        count(SizeOf(layout.reduced)),
        layout_(layout),
        input_(input) {
    Dims& kept = layout_.kept;
    const bool brief = count <= kMostScattered;
    if (brief && kept[0].size < 8)
      std::iter_swap(kept.begin(), std::ranges::max_element(kept, {}, &Dim::size));
    const bool across = IsAcross(layout_);
    group_size_ = across || brief
                      ? std::clamp<int64_t>(most, 1, std::min<int64_t>(kept[0].size, kNetworkLanes))
                      : 1;
    by_outputs_ = group_size_ >= 8 && (across || layout.reduced[0].size < 16);
  }

  int64_t group_size() const { return group_size_; }
  int64_t groups() const { return along() * SizeOf(layout_.kept, 1); }
  Group operator[](int64_t i) const {
    const Dim& dim = layout_.kept[0];
    const int64_t first = i % along() * group_size_;
    const Place outer = Locate(layout_.kept, i / along(), 1);
    return {layout_.offset + outer.offset + first * dim.stride,
            layout_.output_offset + outer.step + first * dim.step,
            {std::min(group_size_, dim.size - first), dim.stride, dim.step}};
  }

  // The parts to cut each output into, so that there are tasks for all threads.
  int64_t Parts(int64_t least_elements, int threads) const {
    return std::clamp<int64_t>(count / least_elements, 1,
                               threads == 1 ? 1 : CeilDiv(4 * int64_t{threads}, groups()));
  }

  // The key of element `first + j` of output i goes to keys[i * output_pitch + j * element_pitch].
  void Read(const Group& group, int64_t first, int64_t size, Word* keys, int64_t output_pitch,
            int64_t element_pitch) const {
    const Dim& run = layout_.reduced[0];
    const Dim& outputs = group.outputs;
    const int64_t bytes = SizeOf(elements.dtype);
    for (int64_t done = 0; done < size;) {
      const int64_t offset = group.offset + Locate(layout_.reduced, first + done).offset;
      const int64_t length = std::min(size - done, run.size - (first + done) % run.size);
      Word* const to = keys + done * element_pitch;
      for (int64_t j = 0; by_outputs_ && j < length; ++j) {
        const int64_t ahead =
            offset + (count > kMostScattered ? (j + 8) * run.stride
                                             : j * run.stride + 4 * outputs.size * outputs.stride);
        for (int64_t at = 0; outputs.stride == 1 && at < outputs.size * bytes; at += 64)
          __builtin_prefetch(input_ + ahead * bytes + at);
        Load(offset + j * run.stride, outputs, to + j * element_pitch, output_pitch);
      }
      for (int64_t i = 0; !by_outputs_ && i < outputs.size; ++i)
        Load(offset + i * outputs.stride, {length, run.stride}, to + i * output_pitch,
             element_pitch);
      done += length;
    }
  }

  const Elements elements;
  const Ordering<Word> order;
  const KeyLoops<Word> loops;
  // The elements of each output.
  const int64_t count;

 private:
  int64_t along() const { return CeilDiv(layout_.kept[0].size, group_size_); }

  void Load(int64_t offset, const Dim& run, Word* keys, int64_t pitch) const {
    if (pitch == 1) return loops.load(elements, order, input_, offset, run, keys);
    std::array<Word, kMostScattered> together;
    loops.load(elements, order, input_, offset, run, together.data());
    for (int64_t i = 0; i < run.size; ++i) keys[i * pitch] = together[i];
  }

  Layout layout_;
  const std::byte* input_;
  int64_t group_size_;
  // Reads an element of every output at a time.
  bool by_outputs_;
};

// Calls `visit(TypeTag<Word>{})` with the word that holds the elements' keys.
template <typename Visitor>
auto VisitWord(const Elements& elements, const Visitor& visit) {
  return elements.key_bytes() == 8 ? visit(TypeTag<uint64_t>{}) : visit(TypeTag<uint32_t>{});
}

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_ORDER_KEY_TILES_H_
