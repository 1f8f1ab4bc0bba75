#include "kernels/running/whole.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_format.h"

namespace tensorreduce::running {
namespace {

// Below this a float64 holds every half, so it lies on the same side of each as the true value.
constexpr double kHoldsHalves = 0x1p51;
// More than the float64 of a 64-bit integer can be off by.
constexpr double kMargin = 0x1p13;

void Subtract(double times, const HostSum& sum, HostSum& from) {
  for (int place = sum.begin(); place < sum.end(); ++place) {
    from.AddProduct({static_cast<uint64_t>(std::abs(sum[place])), 32 * place, sum[place] < 0},
                    -Dyadic::Of(times));
  }
}

// Climbs from below `near` to the least whole number that is at most a half under the quotient.
Int128 Nearest(double near, HostSum& rest, HostSum& divisor) {
  const Leading unit = divisor.Lead();
  const double start = std::rint(near) - (std::fabs(near) < kHoldsHalves ? 1 : kMargin);
  auto whole = static_cast<Int128>(start);
  Subtract(start, divisor, rest);
  Subtract(0.5, divisor, rest);
  for (Leading lead = rest.Lead(); lead.magnitude != 0; lead = rest.Lead()) {
    if (lead.negative) return whole;
    const double ratio = static_cast<double>(lead.magnitude) / static_cast<double>(unit.magnitude);
    const double step = std::max(std::floor(std::ldexp(ratio, lead.exponent - unit.exponent)), 1.0);
    Subtract(step, divisor, rest);
    whole += static_cast<Int128>(step);
  }
  return whole + (whole & 1);
}

}  // namespace

bool CanRoundToWhole(const StateHeader& header) {
  return !IsFloat(header.dtype) && header.finishing.dtype == DType::kFloat64 &&
         (header.op == Op::kMean || InfoOf(header.op).Has(kStateless)) &&
         header.pre == Function::kNone && header.finishing.post == Function::kNone;
}

absl::StatusOr<Tensor> RoundToWhole(Tensor reals, const StateHeader& header, Quotient quotient,
                                    int64_t first_output) {
  const char* const from = reals.data.Flatten().data();
  const int size = SizeOf(header.dtype);
  HostBytes wholes(reals.view.size() * size);
  HostSum dividend;
  HostSum divisor;
  for (int64_t i = 0; i < reals.view.size(); ++i) {
    const auto real = LoadAs<double>(from + i * sizeof(double));
    Scalar whole = Scalar::Float(std::rint(real));
    const bool unclear =
        std::fabs(real) >= kHoldsHalves || std::fabs(real - whole.ToDouble()) == 0.5;
    if (unclear) {
      dividend.Clear();
      divisor.Clear();
      quotient(i, dividend, divisor);
      whole = Scalar::Integer(Nearest(real, dividend, divisor));
    }
    if (whole.Store(header.dtype, wholes.data() + i * size)) continue;
    return absl::OutOfRangeError(absl::StrFormat("result %d is %g, which doesn't fit %s",
                                                 first_output + i, real, Name(header.dtype)));
  }
  return Tensor{View::Dense(header.dtype, reals.view.shape()), std::move(wholes).ToCord()};
}

}  // namespace tensorreduce::running
