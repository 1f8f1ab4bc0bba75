#include "bench/suite.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "bench/checker.h"
#include "bench/data.h"
#include "bench/oracle.h"
#include "bench/roof.h"
#include "bench/timing.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

struct Measurement {
  Call call;
  double seconds;
  double gbs;
  absl::Status check;
};

// Owns the buffers. Cases on the same kind of data share one, which lives from the first to the
// last.
class Runner {
 public:
  Runner(absl::Span<const NamedCase> cases, Backend& backend, Lease& lease, double batch_seconds)
      : backend_(backend), lease_(lease), batch_seconds_(batch_seconds) {
    for (const auto& [name, spec] : cases) {
      if (!spec.ok()) continue;
      Reserve(DataKindFor(*spec), *spec);
      if (const auto exact = ExactDataKindFor(*spec)) Reserve(*exact, *spec);
    }
  }

  absl::StatusOr<Measurement> Run(const Case& spec, const Contender& contender) {
    absl::StatusOr<Measurement> result = Measure(spec, contender);
    Release(DataKindFor(spec));
    if (const auto exact = ExactDataKindFor(spec)) Release(*exact);
    return result;
  }

 private:
  struct Input {
    int64_t largest = 0;
    int uses_left = 0;
    std::optional<RandomData> data;
    Buffer buffer;
    int64_t elements = 0;
  };

  void Reserve(DataKind kind, const Case& spec) {
    Input& input = inputs_[kind];
    input.largest = std::max(input.largest, spec.view.span_end());
    ++input.uses_left;
  }

  void Release(DataKind kind) {
    if (--inputs_[kind].uses_left == 0) inputs_.erase(kind);
  }

  absl::StatusOr<const Input*> Fill(DataKind kind, const Case& spec) {
    Input& input = inputs_[kind];
    if (!input.data) input.data.emplace(kind);
    if (input.elements >= spec.view.span_end()) return &input;
    int64_t elements = input.largest;
    absl::StatusOr<Buffer> buffer = input.data->Upload(elements, backend_, lease_);
    if (absl::IsResourceExhausted(buffer.status())) {
      // Another case that is too large for the memory must not fail this one.
      elements = spec.view.span_end();
      buffer = input.data->Upload(elements, backend_, lease_);
    }
    TR_ASSIGN_OR_RETURN(input.buffer, std::move(buffer));
    input.elements = elements;
    return &input;
  }

  // One more call, on data that leaves no rounding for a peer either.
  absl::Status CheckExactly(const Case& spec, const Call& call) {
    const std::optional<DataKind> kind = ExactDataKindFor(spec);
    if (!kind) return absl::OkStatus();
    TR_ASSIGN_OR_RETURN(const Input* const input, Fill(*kind, spec));
    const Checker checker(spec, *input->data, call.output_dtype, /*tolerance_scale=*/1);
    TR_RETURN_IF_ERROR(checker.Poison(lease_, output_.get()));
    TR_RETURN_IF_ERROR(call.launch(input->buffer.get(), output_.get()));
    TR_RETURN_IF_ERROR(call.wait());
    absl::Status check = checker.Check(lease_, output_.get());
    if (!absl::IsDataLoss(check)) return check;
    return absl::DataLossError(absl::StrCat("on whole numbers, ", check.message()));
  }

  absl::StatusOr<Measurement> Measure(const Case& spec, const Contender& contender) {
    if (spec.op == Op::kProd && spec.pre != Function::kNone) {
      return absl::UnimplementedError("prod after pre leaves float64's range, so can't be checked");
    }
    TR_ASSIGN_OR_RETURN(Call call, contender(spec, backend_, lease_));
    TR_ASSIGN_OR_RETURN(const Input* const input, Fill(DataKindFor(spec), spec));
    const int64_t output_bytes = OutputCount(spec) * SizeOf(call.output_dtype);
    if (output_bytes > output_capacity_) {
      TR_ASSIGN_OR_RETURN(output_, backend_.Allocate(output_bytes + kSpareOutputBytes));
      output_capacity_ = output_bytes;
    }
    const Checker checker(spec, *input->data, call.output_dtype, call.tolerance_scale);
    const auto launch = [&] { return call.launch(input->buffer.get(), output_.get()); };
    TR_RETURN_IF_ERROR(launch());
    TR_RETURN_IF_ERROR(call.wait());
    // After the warm-up, so that what is checked was written by the timed calls.
    TR_RETURN_IF_ERROR(checker.Poison(lease_, output_.get()));
    TR_ASSIGN_OR_RETURN(const double seconds, SecondsPerCall(launch, call.wait, batch_seconds_));
    absl::Status check = checker.Check(lease_, output_.get());
    if (check.ok()) check = CheckExactly(spec, call);
    if (!check.ok() && !absl::IsDataLoss(check)) return check;
    const int64_t bytes =
        spec.view.size() * SizeOf(spec.view.dtype()) + output_bytes * (spec.prior ? 2 : 1);
    return Measurement{std::move(call), seconds, static_cast<double>(bytes) / seconds / 1e9,
                       std::move(check)};
  }

  Backend& backend_;
  Lease& lease_;
  double batch_seconds_;
  std::map<DataKind, Input> inputs_;
  Buffer output_;
  int64_t output_capacity_ = 0;
};

// Reductions are held against the read roof, and scans against the copy rate.
struct Group {
  std::string_view name;
  double roof_gbs;
  int cases = 0;
  int passed = 0;
  double log_sum = 0;

  std::string Rates(double gbs) const {
    return absl::StrFormat("%.*f\t%.1f", gbs < 100 ? 3 : 1, gbs, 100 * gbs / roof_gbs);
  }
};

std::string OneField(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\t", " "}, {"\n", "; "}});
}

}  // namespace

absl::StatusOr<SuiteResult> RunSuite(absl::Span<const NamedCase> cases, const Contender& contender,
                                     Backend& backend, const SuiteOptions& options,
                                     std::ostream& out) {
  const auto print = [&](const auto&... parts) {
    out << absl::StrCat(parts..., "\n") << std::flush;
  };
  const std::unique_ptr<Lease> lease = backend.Acquire();
  TR_ASSIGN_OR_RETURN(const Roof roof,
                      MeasureRoof(backend, *lease, options.roof_mebibytes, options.batch_seconds));
  Group reductions{"reductions", roof.read_gbs};
  Group scans{"scans", roof.copy_gbs};
  const std::string device = absl::StrCat(backend.name(), ": ", OneField(backend.description()));
  print("# read_roof\t", reductions.Rates(roof.read_gbs), "\t-\t-\t-\t", device);
  print("# copy_rate\t", scans.Rates(roof.copy_gbs), "\t-\t-\t-\t", device);

  Runner runner(cases, backend, *lease, options.batch_seconds);
  SuiteResult result;
  for (int i = 0; i < std::ssize(cases); ++i) {
    const auto& [name, spec] = cases[i];
    Group& group = spec.ok() && spec->scan ? scans : reductions;
    ++group.cases;
    const absl::StatusOr<Measurement> m = spec.ok() ? runner.Run(*spec, contender) : spec.status();
    if (!m.ok()) {
      ++result.failures;
      print(name, "\t-\t-\t-\t-\tFAILED: ", OneField(m.status().message()), "\t-");
      if (lease->Wait().ok()) continue;
      result.fatal_case = i;
      break;
    }
    print(name, "\t", group.Rates(m->gbs), absl::StrFormat("\t%.2f\t", m->seconds * 1e6),
          m->call.launches ? absl::StrCat(*m->call.launches) : "-", "\t",
          m->check.ok() ? "ok" : absl::StrCat("WRONG: ", m->check.message()), "\t",
          OneField(m->call.plan));
    if (m->check.ok()) {
      ++group.passed;
      group.log_sum += std::log(m->gbs);
    } else {
      ++result.failures;
    }
  }
  for (const Group& group : {reductions, scans}) {
    if (group.passed == 0) continue;
    print("# geomean_", group.name, "\t", group.Rates(std::exp(group.log_sum / group.passed)),
          "\t-\t-\t", group.passed, " of ", group.cases, " ok\t-");
  }
  return result;
}

}  // namespace tensorreduce::bench
