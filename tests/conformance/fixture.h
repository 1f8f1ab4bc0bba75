// The fixture of the conformance suite. Every test runs once for each backend, as
// cpu/Suite.Name/op and cuda/Suite.Name/op.
//
//   TR_CONFORMANCE_SUITE(Views, AllOps());
//   TEST_P(Views, MatchTheReference) { ExpectReduce(input, {.op = op()}); }
//
// --gtest_filter='cuda/Family*' reaches every kernel family in few launches, for compute-sanitizer.

#ifndef TENSORREDUCE_TESTS_CONFORMANCE_FIXTURE_H_
#define TENSORREDUCE_TESTS_CONFORMANCE_FIXTURE_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ostream>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tests/conformance/caller.h"
#include "tests/geometries.h"
#include "tests/inputs.h"
#include "tests/reference.h"

namespace tensorreduce::tests {

struct Instance {
  bool cuda;
  // Absent in a suite that isn't run for each op.
  std::optional<Op> op;
};
void PrintTo(const Instance& instance, std::ostream* out);

using Ops = std::vector<Op>;
Ops AllOps();
Ops ScanOps();
// Those that can continue from an `accumulator`.
Ops AccumulatingOps();
inline Ops Once() { return {}; }

std::vector<Instance> Instances(bool cuda, const Ops& ops);
std::string InstanceName(const testing::TestParamInfo<Instance>& info);

#define TR_INSTANTIATE_ON_BOTH_BACKENDS(Suite, ...)                                      \
  INSTANTIATE_TEST_SUITE_P(cpu, Suite, testing::ValuesIn(Instances(false, __VA_ARGS__)), \
                           InstanceName);                                                \
  INSTANTIATE_TEST_SUITE_P(cuda, Suite, testing::ValuesIn(Instances(true, __VA_ARGS__)), \
                           InstanceName)

// For a suite with no fixture of its own.
#define TR_CONFORMANCE_SUITE(Suite, ...) \
  using Suite = Conformance;             \
  TR_INSTANTIATE_ON_BOTH_BACKENDS(Suite, __VA_ARGS__)

inline constexpr std::array kFloatDTypes = {DType::kFloat8E4M3FN, DType::kFloat8E5M2,
                                            DType::kFloat16,      DType::kBFloat16,
                                            DType::kFloat32,      DType::kFloat64};

// The Expect* methods report the whole request and its plan. After a test's third failure they
// do nothing, so a loop needs no checks of its own.
class Conformance : public testing::TestWithParam<Instance> {
 protected:
  using Where = std::source_location;

  void SetUp() override;

  Op op() const { return GetParam().op.value(); }
  bool on_gpu() const { return GetParam().cuda; }
  // Those that op() takes.
  std::vector<DType> dtypes() const;
  // One of dtypes(); consecutive turns go through them all, from a start that depends on the op.
  DType DTypeInTurn(int64_t turn) const;
  // Different for each op.
  uint64_t seed() const { return 1000 * static_cast<uint64_t>(op()); }

  // Each backend is created once for the process.
  Backend& backend() const;
  Caller caller() const { return Caller(backend()); }
  static Caller cpu_caller();

  // Compares with the reference, or with its error code. `options` may hold an accumulator and a
  // weight, but no state.
  Reply ExpectReduce(const Tensor& input, const Reduction& reduction, const Options& options = {},
                     Where where = Where::current()) const;
  Reply ExpectScan(const Tensor& input, const Scan& scan, Where where = Where::current()) const;
  // On RandomInput, over the geometry's dims.
  Reply ExpectRandom(DType dtype, const Geometry& geometry, Reduction reduction, uint64_t seed = 1,
                     Where where = Where::current()) const;
  Reply ExpectGenerated(DType dtype, const Geometry& geometry, Reduction reduction, Source source,
                        Where where = Where::current()) const;

  static Reply ExpectAnswer(const absl::StatusOr<Reply>& got,
                            const absl::StatusOr<reference::Answer>& want, std::string_view request,
                            Where where = Where::current());
  // The same dtype, shape and values, with zeros of the same sign.
  static void ExpectOutput(const absl::StatusOr<Reply>& got, const Tensor& want,
                           Where where = Where::current());
  // The message must contain each of `words`.
  static void ExpectError(const absl::StatusOr<Reply>& got, absl::StatusCode code,
                          std::initializer_list<std::string_view> words = {},
                          Where where = Where::current());
  static void ExpectInvalid(const absl::StatusOr<Reply>& got, std::string_view word = "",
                            Where where = Where::current());
  static void ExpectSameBits(const absl::StatusOr<Reply>& got, const Reply& want,
                             std::string_view request, Where where = Where::current());

  // Reduces with `omit_output`, which must succeed.
  absl::Cord StateOf(const Tensor& input, const Reduction& reduction, Options options = {},
                     Where where = Where::current()) const;
  static absl::Cord StateIn(const absl::StatusOr<Reply>& reply, Where where = Where::current());
};

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_CONFORMANCE_FIXTURE_H_
