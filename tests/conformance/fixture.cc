#include "tests/conformance/fixture.h"

#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "tests/gpu.h"

namespace tensorreduce::tests {
namespace {

constexpr int kMostFailures = 3;

// Never destroyed: CUDA's runtime may be gone before static destructors run.
Backend& Cpu() {
  static Backend* const backend = CreateCpuBackend().release();
  return *backend;
}

const absl::StatusOr<std::unique_ptr<Backend>>& Cuda() {
  static const auto* const backend = new auto(CreateCudaBackend());
  return *backend;
}

bool GaveUp() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  return test.result()->total_part_count() >= kMostFailures;
}

void Fail(const std::source_location& where, std::string_view message) {
  if (!GaveUp()) ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << message;
}

}  // namespace

void PrintTo(const Instance& instance, std::ostream* out) {
  *out << (instance.cuda ? "cuda" : "cpu");
}

Ops AllOps() { return {kReducerOps.begin(), kReducerOps.end()}; }

Ops ScanOps() { return {Op::kSum, Op::kProd, Op::kMin, Op::kMax, Op::kLogSumExp}; }

Ops AccumulatingOps() {
  Ops ops = AllOps();
  for (const Op op : {Op::kMean, Op::kVar, Op::kStd, Op::kArgMin, Op::kArgMax}) std::erase(ops, op);
  return ops;
}

std::vector<Instance> Instances(bool cuda, const Ops& ops) {
  std::vector<Instance> instances;
  for (const Op op : ops) instances.push_back({cuda, op});
  if (ops.empty()) instances.push_back({cuda, std::nullopt});
  return instances;
}

std::string InstanceName(const testing::TestParamInfo<Instance>& info) {
  return std::string(info.param.op ? Name(*info.param.op) : "once");
}

void Conformance::SetUp() {
  if (on_gpu() && !Cuda().ok()) ReportMissingGpu(Cuda().status());
}

std::vector<DType> Conformance::dtypes() const {
  std::vector<DType> dtypes;
  for (const DType dtype : kAllDTypes) {
    if (reference::ResultType({.op = op()}, dtype)) dtypes.push_back(dtype);
  }
  return dtypes;
}

DType Conformance::DTypeInTurn(int64_t turn) const {
  const std::vector<DType> all = dtypes();
  return all[(turn + static_cast<int>(op())) % all.size()];
}

Backend& Conformance::backend() const { return on_gpu() ? **Cuda() : Cpu(); }

Caller Conformance::cpu_caller() { return Caller(Cpu()); }

Reply Conformance::ExpectReduce(const Tensor& input, const Reduction& reduction,
                                const Options& options, Where where) const {
  if (GaveUp()) return {};
  return ExpectAnswer(caller().Reduce(input, reduction, options),
                      reference::ReducePieces({{input, options.weight.value_or(1)}}, reduction,
                                              options.accumulator),
                      Describe(input, reduction, options), where);
}

Reply Conformance::ExpectScan(const Tensor& input, const Scan& scan, Where where) const {
  if (GaveUp()) return {};
  return ExpectAnswer(caller().Cumulate(input, scan), reference::Cumulate(input, scan),
                      Describe(input, scan), where);
}

Reply Conformance::ExpectRandom(DType dtype, const Geometry& geometry, Reduction reduction,
                                uint64_t seed, Where where) const {
  reduction.dims = geometry.dims;
  return ExpectReduce(RandomInput(dtype, geometry, reduction, seed), reduction, {}, where);
}

Reply Conformance::ExpectGenerated(DType dtype, const Geometry& geometry, Reduction reduction,
                                   Source source, Where where) const {
  reduction.dims = geometry.dims;
  return ExpectReduce(Generate(dtype, geometry, reduction, source), reduction, {}, where);
}

Reply Conformance::ExpectAnswer(const absl::StatusOr<Reply>& got,
                                const absl::StatusOr<reference::Answer>& want,
                                std::string_view request, Where where) {
  if (got.status().code() != want.status().code()) {
    Fail(where, absl::StrCat(request, "\ngot ", got.status().ToString(), "\nwanted ",
                             want.status().ToString()));
  } else if (got.ok()) {
    const absl::Status verdict =
        got->output ? reference::Check(*want, *got->output) : absl::InternalError("no output");
    if (!verdict.ok()) {
      Fail(where, absl::StrCat(request, "\nplan: ", got->plan, "\n", verdict.message()));
    }
  }
  return got.value_or(Reply{});
}

void Conformance::ExpectOutput(const absl::StatusOr<Reply>& got, const Tensor& want, Where where) {
  // The maximum of one element is that element, exactly.
  ExpectAnswer(got, reference::Reduce(want, {.op = Op::kMax, .elementwise = true}), "", where);
}

void Conformance::ExpectError(const absl::StatusOr<Reply>& got, absl::StatusCode code,
                              std::initializer_list<std::string_view> words, Where where) {
  if (got.status().code() != code) {
    return Fail(where, absl::StrCat("got ", got.status().ToString(), "\nwanted ",
                                    absl::StatusCodeToString(code)));
  }
  for (const std::string_view word : words) {
    if (!absl::StrContains(got.status().message(), word)) {
      Fail(where, absl::StrCat("\"", got.status().message(), "\" doesn't mention ", word));
    }
  }
}

void Conformance::ExpectInvalid(const absl::StatusOr<Reply>& got, std::string_view word,
                                Where where) {
  ExpectError(got, absl::StatusCode::kInvalidArgument, {word}, where);
}

void Conformance::ExpectSameBits(const absl::StatusOr<Reply>& got, const Reply& want,
                                 std::string_view request, Where where) {
  if (!got.ok()) return Fail(where, absl::StrCat(request, "\n", got.status().ToString()));
  const bool same_output = got->output && want.output && got->output->data == want.output->data;
  if (!same_output || got->state != want.state) {
    Fail(where, absl::StrCat(request, "\nplan: ", got->plan, "\nthe bits of the ",
                             same_output ? "state" : "output", " differ"));
  }
}

absl::Cord Conformance::StateOf(const Tensor& input, const Reduction& reduction, Options options,
                                Where where) const {
  options.omit_output = true;
  const absl::StatusOr<Reply> reply = caller().Reduce(input, reduction, options);
  if (reply.ok()) return StateIn(reply, where);
  Fail(where, absl::StrCat(Describe(input, reduction, options), "\n", reply.status().ToString()));
  return {};
}

absl::Cord Conformance::StateIn(const absl::StatusOr<Reply>& reply, Where where) {
  if (reply.ok() && !reply->state.empty()) return reply->state;
  Fail(where, absl::StrCat("no state: ", reply.status().ToString()));
  return {};
}

}  // namespace tensorreduce::tests
