// The models that `accumulate` sends, by a formula that accumulate_check.py repeats. They are
// windows on one sequence, so that all of them take little more memory than one.

#ifndef TENSORREDUCE_BENCH_ACCUMULATE_MODELS_H_
#define TENSORREDUCE_BENCH_ACCUMULATE_MODELS_H_

#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/strings/cord.h"
#include "tensor/tensor.h"

namespace tensorreduce::bench {

// It must outlive its tensors.
class Models {
 public:
  static constexpr int kLayers = 12;

  Models(int64_t parameters, int count)
      : parameters_(parameters), sequence_(parameters + count * kShift) {
    for (uint32_t i = 0; i < sequence_.size(); ++i) {
      uint32_t bits = i * 2654435761U;
      bits = (bits ^ bits >> 15) * 2246822519U;
      sequence_[i] = static_cast<float>(bits >> 8) * 0x1p-23F - 1;
    }
  }

  static double Weight(int model) { return 100 * std::sqrt(model + 2); }

  Tensor Flat(int model) const { return Slice(model, 0, parameters_); }
  // Each is larger than the one before.
  Tensor Layer(int model, int layer) const {
    const auto start = [&](int64_t i) { return parameters_ * i * i / (kLayers * kLayers); };
    return Slice(model, start(layer), start(layer + 1));
  }

 private:
  static constexpr int64_t kShift = 100'003;

  Tensor Slice(int model, int64_t begin, int64_t end) const {
    const auto* const data = reinterpret_cast<const char*>(&sequence_[model * kShift + begin]);
    return {View::Dense(DType::kFloat32, {end - begin}),
            absl::MakeCordFromExternal({data, (end - begin) * sizeof(float)}, [] {})};
  }

  int64_t parameters_;
  std::vector<float> sequence_;
};

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_ACCUMULATE_MODELS_H_
