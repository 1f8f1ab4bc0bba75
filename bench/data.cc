#include "bench/data.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/strings/cord.h"
#include "bench/parallel.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

constexpr int kLevels = 1 << 16;

// The output function of the SplitMix64 generator.
uint64_t Hash(uint64_t index) {
  uint64_t x = (index + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// The sum of four uniform 14-bit numbers, which the multiplication gathers in the top 16 bits.
uint64_t LevelAt(uint64_t index) {
  return (Hash(index) & 0x3fff3fff3fff3fff) * 0x0001000100010001 >> 48;
}

double ValueOfLevel(int level, Distribution distribution) {
  const double z = (level - kLevels / 2.0) / (kLevels / 4.0) * std::sqrt(3.0);
  switch (distribution) {
    case Distribution::kGeneral:
      return z + 0.5;
    case Distribution::kPositive:
      return std::exp(z / 2);
    case Distribution::kFactors:
      return std::ldexp(level % 2 == 0 ? 1 : -1, static_cast<int>(z / 3.3));
    case Distribution::kWhole:
      return (level % 2 == 0 ? 1 : -1) * (level / 2 % 7 + 1);
  }
  __builtin_unreachable();
}

}  // namespace

DataKind DataKindFor(const Case& spec) {
  const bool positive = spec.pre == Function::kSqrt || spec.pre == Function::kRsqrt ||
                        spec.pre == Function::kLog || spec.pre == Function::kReciprocal;
  if (positive) return {spec.view.dtype(), Distribution::kPositive};
  if (spec.op == Op::kProd) return {spec.view.dtype(), Distribution::kFactors};
  return {spec.view.dtype(), Distribution::kGeneral};
}

std::optional<DataKind> ExactDataKindFor(const Case& spec) {
  const bool adds = (spec.op == Op::kSum || spec.op == Op::kMean) && spec.pre == Function::kNone;
  if (!adds || !IsFloat(spec.view.dtype())) return std::nullopt;
  return DataKind{spec.view.dtype(), Distribution::kWhole};
}

RandomData::RandomData(DataKind kind) : dtype_(kind.dtype), distribution_(kind.distribution) {
  if (IsFloat(dtype_)) {
    for (int level = 0; level < kLevels; ++level) {
      uint64_t& encoding = encodings_.emplace_back();
      // Storing to a float dtype can't fail.
      (void)Scalar::Float(ValueOfLevel(level, kind.distribution)).Store(dtype_, &encoding);
      values_.push_back(Scalar::Load(dtype_, &encoding).ToDouble());
    }
    return;
  }
  keep_ = dtype_ == DType::kBool ? 1 : ~uint64_t{0} >> (64 - 8 * SizeOf(dtype_));
  sign_ = IsSignedInteger(dtype_) ? keep_ / 2 + 1 : 0;
  set_ = kind.distribution == Distribution::kGeneral ? 0 : 1;
  if (kind.distribution == Distribution::kPositive) keep_ &= ~sign_;
}

uint64_t RandomData::IntegerAt(int64_t index) const {
  return (((Hash(index) & keep_) | set_) ^ sign_) - sign_;
}

template <typename Bits>
void RandomData::Write(int64_t first, int64_t count, Bits* __restrict elements) const {
  if (IsFloat(dtype_)) {
    for (int64_t i = 0; i < count; ++i) elements[i] = encodings_[LevelAt(first + i)];
  } else {
    for (int64_t i = 0; i < count; ++i) elements[i] = IntegerAt(first + i);
  }
}

absl::StatusOr<Buffer> RandomData::Upload(int64_t count, Backend& backend, Lease& lease) const {
  constexpr int64_t kChunk = 1 << 24;
  constexpr int64_t kTask = 1 << 17;
  const int size = SizeOf(dtype_);
  TR_ASSIGN_OR_RETURN(Buffer buffer, backend.Allocate(count * size));
  const auto staging = std::make_unique_for_overwrite<char[]>(std::min(count, kChunk) * size);
  for (int64_t first = 0; first < count; first += kChunk) {
    const int64_t chunk = std::min(kChunk, count - first);
    ParallelFor((chunk + kTask - 1) / kTask, [&](int64_t task) {
      const int64_t at = task * kTask;
      VisitDType(dtype_, [&]<typename T>(TypeTag<T>) {
        Write(first + at, std::min(kTask, chunk - at),
              reinterpret_cast<UnsignedOfSize<sizeof(T)>*>(staging.get()) + at);
      });
    });
    const std::string_view bytes(staging.get(), chunk * size);
    TR_RETURN_IF_ERROR(
        lease.Upload(absl::MakeCordFromExternal(bytes, [] {}), buffer.get() + first * size));
  }
  TR_RETURN_IF_ERROR(lease.Wait());
  return buffer;
}

void RandomData::Read(int64_t first, int64_t stride, absl::Span<double> values) const {
  const int64_t count = std::ssize(values);
  if (IsFloat(dtype_)) {
    for (int64_t i = 0; i < count; ++i) values[i] = values_[LevelAt(first + i * stride)];
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = IntegerAt(first + i * stride);
    values[i] = dtype_ == DType::kUint64 ? static_cast<double>(bits)
                                         : static_cast<double>(static_cast<int64_t>(bits));
  }
}

void RandomData::Read(int64_t first, int64_t stride, absl::Span<Int128> values) const {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const uint64_t bits = IntegerAt(first + i * stride);
    values[i] = sign_ != 0 ? Int128{static_cast<int64_t>(bits)} : Int128{bits};
  }
}

}  // namespace tensorreduce::bench
