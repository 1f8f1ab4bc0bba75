#include "bench/suite.h"

#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "bench/oracle.h"
#include "bench/production.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/backend.h"

namespace tensorreduce::bench {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Printed {
  int failures;
  std::string text;
};

Printed RunRows(const std::string& rows, const Contender& contender = ProductionCall) {
  const auto cases = ParseCases("name\top\tdtype\tbase_shape\tview\tdims\tpre\n" + rows).value();
  std::ostringstream out;
  const SuiteResult result = RunSuite(cases, contender, *CreateCpuBackend(),
                                      {.batch_seconds = 0, .roof_mebibytes = 1}, out)
                                 .value();
  return {result.failures, out.str()};
}

// Our kernels, with `damage` done to the last output after each call.
Contender Damaging(void (*damage)(std::byte* element)) {
  return [damage](const Case& spec, Backend& backend, Lease& lease) {
    Call call = ProductionCall(spec, backend, lease).value();
    const int64_t last = (OutputCount(spec) - 1) * SizeOf(call.output_dtype);
    call.launch = [&lease, damage, last, launch = call.launch](const std::byte* in,
                                                               std::byte* out) {
      absl::Status status = launch(in, out);
      status.Update(lease.Wait());
      damage(out + last);
      return status;
    };
    return call;
  };
}

// Our kernels, counting the middle element of a float input `times` times.
Contender Miscounting(int times) {
  return [times](const Case& spec, Backend& backend, Lease& lease) {
    Call call = ProductionCall(spec, backend, lease).value();
    call.launch = [&lease, times, view = spec.view, launch = call.launch](const std::byte* in,
                                                                          std::byte* out) {
      std::byte* const element =
          const_cast<std::byte*>(in) + view.size() / 2 * SizeOf(view.dtype());
      const double value = Scalar::Load(view.dtype(), element).ToDouble();
      Scalar::StoreFloat(value * times, view.dtype(), element);
      absl::Status status = launch(in, out);
      status.Update(lease.Wait());
      Scalar::StoreFloat(value, view.dtype(), element);
      return status;
    };
    return call;
  };
}

TEST(RunSuite, EveryOpAndDTypePassesItsCheck) {
  std::string rows;
  for (const std::string_view dtype :
       absl::StrSplit("bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 e4m3 e5m2", ' ')) {
    const auto add = [&](std::string_view op, std::string_view dims) {
      absl::StrAppend(&rows, op, "_", dtype, "\t", op, "\t", dtype, "\t7,9,400\t[::-1,::2,1:]\t",
                      dims, "\n");
    };
    const bool is_float = dtype.find_first_of("fe") != std::string_view::npos;
    for (const Op op : kReducerOps) {
      if (!is_float || !Name(op).starts_with("bit")) add(Name(op), "0,2");
    }
    for (const char* scan : {"cumsum", "cumprod", "cummin", "cummax", "logcumsumexp"})
      add(scan, "1");
  }
  const Printed printed = RunRows(rows);
  EXPECT_EQ(printed.failures, 0) << printed.text;
  EXPECT_THAT(printed.text, HasSubstr("\t75 of 75 ok\t"));
}

TEST(RunSuite, EveryPrePassesItsCheck) {
  std::string rows;
  for (int number = 1; const std::optional<Function> pre = FunctionFromNumber(number); ++number) {
    for (const char* op_and_dtype : {"sum\tf16", "max\tf32", "mean\tf64", "l2norm\ti8"}) {
      absl::StrAppend(&rows, Name(*pre), "\t", op_and_dtype, "\t5,300\t-\t1\t", Name(*pre), "\n");
    }
  }
  const Printed printed = RunRows(rows);
  EXPECT_EQ(printed.failures, 0) << printed.text;
  EXPECT_THAT(printed.text, HasSubstr("\t32 of 32 ok\t"));
}

TEST(RunSuite, OutputsThatSpanSeveralThreadsPassTheirCheck) {
  const Printed printed = RunRows(
      "a\tvar\tbf16\t2200000\t-\tall\n"
      "b\targmin\tf32\t2,1100000\t.T\tall\n"
      "c\tlogsumexp\tf32\t1100000,2\t-\t0\n"
      "d\tbitxor\ti32\t2200000\t[1:]\tall\n"
      "e\tcumsum\tf32\t1100000\t-\t0\n");
  EXPECT_EQ(printed.failures, 0) << printed.text;
}

TEST(RunSuite, RejectsALastOutputThatIsSlightlyWrong) {
  // 128 units in the last place of a float32, and 128 in an integer.
  const Printed printed = RunRows(
      "a\tabssum\tf32\t20000,3\t-\t1\nb\tsum\tu8\t20000,3\t-\t1\nc\tcummax\tf32\t20000\t-\t0\n",
      Damaging([](std::byte* element) { *element ^= std::byte{0x80}; }));
  EXPECT_EQ(printed.failures, 3) << printed.text;
  EXPECT_THAT(printed.text, HasSubstr("WRONG: 1 of"));
  EXPECT_THAT(printed.text, HasSubstr("output 19999 is"));
  EXPECT_THAT(printed.text, Not(HasSubstr("geomean")));
}

TEST(RunSuite, RejectsALongSumOrMeanThatDropsOrDoublesOneElement) {
  // At this length the documented bound alone is worth about seven elements.
  const std::string rows =
      "a\tsum\tf32\t4194304\t-\tall\nb\tmean\tf16\t4194304,2\t-\t0\n"
      "c\tmean\te5m2\t2048,2048\t.T\tall\nd\tcumsum\tf32\t4194304\t-\t0\n";
  for (const int times : {0, 1, 2}) {
    const Printed printed = RunRows(rows, Miscounting(times));
    EXPECT_EQ(printed.failures, times == 1 ? 0 : 4) << printed.text;
  }
}

TEST(RunSuite, RejectsOneDroppedElementInTheLongestFloatSumOfTheSuite) {
  const Printed printed = RunRows("full_bf16\tsum\tbf16\t536870912\t-\tall\n", Miscounting(0));
  EXPECT_THAT(printed.text, HasSubstr("WRONG: on whole numbers, 1 of 1 sampled"));
}

TEST(RunSuite, RejectsAnOutputThatOnlyTheWarmUpWrote) {
  const Contender once = [](const Case& spec, Backend& backend, Lease& lease) {
    Call call = ProductionCall(spec, backend, lease).value();
    call.launch = [launch = call.launch, calls = 0](const std::byte* in, std::byte* out) mutable {
      return calls++ == 0 ? launch(in, out) : absl::OkStatus();
    };
    return call;
  };
  const Printed printed = RunRows(
      "a\tsum\tf32\t99\t-\tall\nb\tmax\tu8\t9999\t-\tall\nc\tall\tbool\t99\t-\tall\n", once);
  EXPECT_EQ(printed.failures, 3) << printed.text;
}

TEST(RunSuite, NamesTheCasesItCannotRunAndRunsTheRest) {
  const Printed printed = RunRows(
      "unknown\tmedian\tf32\t9\t-\tall\nrefused\tbitor\tf32\t9\t-\tall\nfine\tsum\tf32\t9\t-"
      "\tall\n");
  EXPECT_EQ(printed.failures, 2);
  EXPECT_THAT(printed.text, HasSubstr("unknown\t-\t-\t-\t-\tFAILED: op 'median'"));
  EXPECT_THAT(printed.text, HasSubstr("refused\t-\t-\t-\t-\tFAILED: "));
  EXPECT_THAT(printed.text, HasSubstr("\t1 of 3 ok\t"));
}

TEST(RunSuite, CountsTheViewOncePlusTheOutput) {
  const Printed printed = RunRows("a\tsum\tf16\t20000,4\t[::2]\t1\n");
  const std::vector<std::string> lines = absl::StrSplit(printed.text, '\n');
  const std::vector<std::string> row = absl::StrSplit(lines.at(2), '\t');
  const double gbs = std::stod(row.at(1));
  const double microseconds = std::stod(row.at(3));
  // Both are printed rounded.
  EXPECT_NEAR(gbs * microseconds * 1e3, 10000 * (4 * 2 + 4), microseconds + gbs * 10 + 100);
}

}  // namespace
}  // namespace tensorreduce::bench
