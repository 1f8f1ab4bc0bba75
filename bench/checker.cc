#include "bench/checker.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/status_macros.h"
#include "tests/reference_fold.h"

namespace tensorreduce::bench {
namespace {

// As many outputs are sampled as cover this many input elements, within the limits below.
constexpr int64_t kElementBudget = 1 << 25;
constexpr int64_t kMinSamples = 4;
constexpr int64_t kMaxSamples = 1 << 13;
constexpr int64_t kMaxRuns = 16;

// An integer's low bytes, as its dtype reads them.
Scalar Wrap(const Scalar& integer, DType dtype) {
  const auto bits = static_cast<uint64_t>(integer.integer());
  return Scalar::Load(dtype, &bits);
}

bool Matches(const Scalar& actual, const Scalar& right, double tolerance, DType dtype) {
  if (actual.is_float() != right.is_float()) return false;
  if (!actual.is_float()) return actual.integer() == Wrap(right, dtype).integer();
  if (right.is_nan()) return actual.is_nan();
  // Rounding keeps order, so this adds the result's own rounding and no more.
  const auto round = [&](double x) {
    return VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
      if constexpr (kIsFloat<T>) x = ValueOf(RoundTo<T>(x));
      return x;
    });
  };
  if (std::isinf(right.ToDouble())) tolerance = 0;
  return round(right.ToDouble() - tolerance) <= actual.ToDouble() &&
         actual.ToDouble() <= round(right.ToDouble() + tolerance);
}

std::string ToString(const Scalar& x) {
  return x.is_float() ? absl::StrFormat("%.17g", x.ToDouble())
                      : absl::StrFormat("%d", absl::int128(x.integer()));
}

}  // namespace

Checker::Checker(const Case& spec, const RandomData& data, DType output_dtype,
                 double tolerance_scale)
    : dtype_(output_dtype), tolerance_scale_(tolerance_scale) {
  const int64_t count = OutputCount(spec);
  const int64_t length = spec.scan ? spec.view.shape()[spec.dims[0]] : spec.view.size() / count;
  const int64_t samples = std::clamp(kElementBudget / length, kMinSamples, kMaxSamples);
  const int64_t runs = samples >= count ? 1 : std::min(samples, kMaxRuns);
  run_length_ = std::min(samples, count) / runs;
  // One run falls at random in each equal share of the outputs, so that none overlap.
  const int64_t share = count / runs;
  std::mt19937_64 random(count);
  for (int64_t run = 0; run < runs; ++run) {
    int64_t first = run * share + static_cast<int64_t>(random() % (share - run_length_ + 1));
    if (run == 0) first = 0;
    if (run == runs - 1) first = count - run_length_;
    for (int64_t i = 0; i < run_length_; ++i) outputs_.push_back(first + i);
  }
  expectations_ = Expect(spec, data, outputs_);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    auto& [value, tolerance] = expectations_[i];
    if (spec.prior) value = Scalar::Float(value.ToDouble() + PriorAt(outputs_[i]));
    if (spec.post == Function::kNone) continue;
    const double x = value.ToDouble();
    const double right = reference::Apply<double>(spec.post, x);
    const auto error = [&](double at) {
      return std::abs(reference::Apply<double>(spec.post, at) - right);
    };
    // fmax skips an end outside the function's domain, as for the root of 0. The function itself
    // may be a few places off in float64.
    tolerance = std::fmax(error(x - tolerance), error(x + tolerance)) + 0x1p-50 * std::abs(right);
    value = Scalar::Float(right);
  }
}

absl::Status Checker::Poison(Lease& lease, std::byte* output) const {
  const int size = SizeOf(dtype_);
  for (size_t run = 0; run < outputs_.size(); run += run_length_) {
    std::string bytes(run_length_ * size, '\0');
    for (int64_t i = 0; i < run_length_; ++i) {
      const Scalar& right = expectations_[run + i].value;
      // All ones is a NaN in every float dtype.
      uint64_t wrong = right.is_nan() ? 0 : ~uint64_t{0};
      if (!right.is_float()) wrong = Wrap(right, dtype_).integer() == 0 ? 1 : 0;
      std::memcpy(&bytes[i * size], &wrong, size);
    }
    TR_RETURN_IF_ERROR(lease.Upload(absl::Cord(std::move(bytes)), output + outputs_[run] * size));
  }
  return lease.Wait();
}

absl::Status Checker::Check(Lease& lease, const std::byte* output) const {
  const int size = SizeOf(dtype_);
  std::vector<std::byte> bytes(run_length_ * size);
  int64_t wrong = 0;
  std::string first_wrong;
  for (size_t run = 0; run < outputs_.size(); run += run_length_) {
    TR_RETURN_IF_ERROR(lease.Download(output + outputs_[run] * size, absl::MakeSpan(bytes)));
    for (int64_t i = 0; i < run_length_; ++i) {
      const auto& [right, tolerance] = expectations_[run + i];
      const Scalar actual = Scalar::Load(dtype_, &bytes[i * size]);
      if (Matches(actual, right, tolerance * tolerance_scale_, dtype_) || wrong++ > 0) continue;
      first_wrong = absl::StrFormat(
          "output %d is %s, not %s (tolerance %.3g)", outputs_[run + i], ToString(actual),
          ToString(right.is_float() ? right : Wrap(right, dtype_)), tolerance * tolerance_scale_);
    }
  }
  if (wrong == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("%d of %d sampled; %s", wrong, outputs_.size(), first_wrong));
}

}  // namespace tensorreduce::bench
