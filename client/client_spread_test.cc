// Random requests, valid or not, must get the same answer however the client sends them.
// --gtest_random_seed=N picks other requests.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "client/client.h"
#include "client/client_testing.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "server/server.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

// Small whole numbers, which tie often and sum exactly, with a few NaNs.
class RandomRequests {
 public:
  explicit RandomRequests(int seed) : random_(seed + 100000 * GTEST_FLAG_GET(random_seed)) {}

  int Below(int end) { return static_cast<int>(random_() % end); }
  bool OneIn(int n) { return Below(n) == 0; }

  v1::Tensor Input() {
    Extents shape(1 + Below(3));
    for (int64_t& size : shape) size = 1 + Below(6);
    return Strided(AnyDType(), shape);
  }

  // Without its input. A prior comes from `client`.
  v1::ReduceRequest Request(const v1::Tensor& input, const Client& client) {
    v1::ReduceRequest request;
    *request.mutable_reduction() = AnyReduction(input.shape_size());
    if (OneIn(8)) request.set_weight(OneIn(4) ? 0.5 : 3);
    if (OneIn(4)) {
      for (const int64_t size : input.shape()) {
        request.mutable_placement()->add_origin(Below(3));
        request.mutable_placement()->add_full_shape(size + (OneIn(20) ? 0 : 2));
      }
    }
    if (OneIn(2)) AddPrior(input, client, request);
    if (OneIn(12)) request.set_clear(OneIn(2));
    request.set_return_state(OneIn(4));
    request.set_omit_output(OneIn(12));
    return request;
  }

 private:
  DType AnyDType() { return OneIn(3) ? DType::kFloat32 : kAllDTypes[Below(kAllDTypes.size())]; }

  // With its dims in any order in memory, some reversed, gapped or broadcast.
  v1::Tensor Strided(DType dtype, const Extents& shape) {
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (OneIn(2)) std::ranges::shuffle(order, random_);
    Extents strides(shape.size());
    int64_t size = 1;
    int64_t offset = OneIn(4) ? Below(3) : 0;
    for (int i = static_cast<int>(order.size()) - 1; i >= 0; --i) {
      const int d = order[i];
      strides[d] = OneIn(12) ? 0 : size + (OneIn(8) ? 1 : 0);
      size += strides[d] * (shape[d] - 1);
      if (!OneIn(6)) continue;
      offset += strides[d] * (shape[d] - 1);
      strides[d] = -strides[d];
    }
    std::vector<double> values(size + 2);
    const bool has_nans = IsFloat(dtype) && OneIn(4);
    const int lowest = IsFloat(dtype) || IsSignedInteger(dtype) ? -2 : 0;
    for (double& value : values) {
      value = has_nans && OneIn(4) ? NAN : dtype == DType::kBool ? Below(2) : lowest + Below(5);
    }
    const absl::Cord data = DenseTensor(dtype, {size + 2}, values).data;
    if (shape.empty()) return ToProto(Tensor{View::Dense(dtype, {}), data});
    return ToProto(Tensor{View::Create(dtype, shape, strides, offset, data.size()).value(), data});
  }

  v1::Reduction AnyReduction(int rank) {
    v1::Reduction reduction;
    reduction.set_op(OneIn(4) ? v1::OP_ARGMAX : static_cast<v1::Op>(1 + Below(v1::OP_COUNT_INF)));
    for (int d = 0; d < rank; ++d) {
      if (OneIn(2)) reduction.add_dims(OneIn(2) ? d : d - rank);
    }
    if (OneIn(40)) reduction.add_dims(rank - Below(2));
    reduction.set_elementwise(reduction.dims().empty() && OneIn(4));
    reduction.set_keepdim(OneIn(2));
    reduction.set_skip_nan(OneIn(3));
    reduction.set_last_index(OneIn(3));
    reduction.set_correction(Below(2));
    if (OneIn(8)) reduction.set_out_dtype(OneIn(2) ? v1::DATA_TYPE_FLOAT64 : v1::DATA_TYPE_UINT8);
    if (OneIn(8)) reduction.set_pre(v1::FUNCTION_SQUARE);
    if (OneIn(8)) reduction.set_post(v1::FUNCTION_SQUARE);
    return reduction;
  }

  void AddPrior(const v1::Tensor& input, const Client& client, v1::ReduceRequest& request) {
    v1::ReduceRequest earlier = request;
    const Extents shape(input.shape().begin(), input.shape().end());
    *earlier.mutable_input() = Strided(FromProto(input.dtype(), "").value(), shape);
    earlier.mutable_reduction()->set_keepdim(OneIn(2));
    earlier.set_return_state(true);
    const absl::StatusOr<v1::ReduceResponse> response = client.Reduce(earlier);
    if (!response.ok()) return;
    if (OneIn(2)) {
      *request.mutable_state() = response->state();
      return;
    }
    const View view = FromProto(response->output(), "").value().view;
    const DType other = OneIn(2) ? DType::kFloat64 : DType::kInt8;
    *request.mutable_accumulator() = Strided(OneIn(4) ? other : view.dtype(), view.shape());
  }

  std::mt19937 random_;
};

bool WasCut(const v1::ReduceResponse& response) {
  return absl::StrContains(response.execution().plan(), " parts)");
}

class SameAnswerTest : public ::testing::Test {
 protected:
  // Integers must be equal. Floats may differ by the order of their sums.
  static void ExpectSameOutput(const v1::Tensor& got, const v1::Tensor& expected) {
    const Tensor a = FromProto(got, "got").value();
    const Tensor b = FromProto(expected, "expected").value();
    ASSERT_EQ(a.view.dtype(), b.view.dtype());
    ASSERT_EQ(a.view.shape(), b.view.shape());
    if (a.data == b.data) return;
    ASSERT_TRUE(IsFloat(a.view.dtype())) << Text(got) << Text(expected);
    const std::vector<double> x = ElementsOf(a);
    const std::vector<double> y = ElementsOf(b);
    for (size_t i = 0; i < x.size(); ++i) {
      if (x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]))) continue;
      ASSERT_NEAR(x[i], y[i], 1e-5 * std::max(1.0, std::abs(y[i]))) << "element " << i;
    }
  }

  void ExpectSame(const v1::ReduceResponse& got, const v1::ReduceResponse& expected) {
    ASSERT_EQ(got.has_output(), expected.has_output());
    ASSERT_EQ(got.has_state(), expected.has_state());
    if (got.has_output()) ExpectSameOutput(got.output(), expected.output());
    if (!got.has_state()) return;
    // Whatever follows must go on from either state alike.
    const auto continued = [&](const v1::State& state) {
      v1::MergeRequest merge;
      *merge.add_states() = state;
      *merge.add_states() = expected.state();
      return whole_.Merge(merge);
    };
    const auto a = continued(got.state());
    const auto b = continued(expected.state());
    ASSERT_EQ(a.status(), b.status());
    if (a.ok()) ExpectSameOutput(a->output(), b->output());
    // The header of docs/state-format.md: the op, the flags, the count and how to finish.
    EXPECT_EQ(got.state().data().Subcord(0, 40), expected.state().data().Subcord(0, 40));
  }

  Client Connect(const ClientOptions& options) const {
    return Client::Connect(server_->address(), options).value();
  }

  const std::unique_ptr<Server> server_ =
      Server::Start({.listen = "127.0.0.1:0", .backend = BackendChoice::kCpu}).value();
  const Client whole_ = Connect({.connections = 1});
  const std::vector<Client> others_ = {
      Connect({.min_part_bytes = 1}),
      Connect({.connections = 3, .max_unary_bytes = 0, .chunk_bytes = 61, .min_part_bytes = 2}),
      Connect({.connections = 1, .max_unary_bytes = 0, .chunk_bytes = 29})};
};

TEST_F(SameAnswerTest, AReductionInPartsOrChunksIsTheSameReduction) {
  constexpr int kCases = 900;
  int cut = 0;
  int refused = 0;
  for (int seed = 0; seed < kCases && !HasFailure(); ++seed) {
    RandomRequests random(seed);
    const v1::Tensor input = random.Input();
    v1::ReduceRequest request = random.Request(input, whole_);
    *request.mutable_input() = input;
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + Text(request));
    const auto expected = whole_.Reduce(request);
    const auto got = others_[seed % others_.size()].Reduce(request);
    ASSERT_EQ(got.status(), expected.status());
    if (got.ok()) ExpectSame(*got, *expected);
    cut += got.ok() && WasCut(*got);
    refused += !got.ok();
  }
  EXPECT_GT(cut, kCases / 4);
  EXPECT_GT(refused, kCases / 20);
}

TEST_F(SameAnswerTest, ABatchOverSeveralConnectionsIsTheSameBatch) {
  int cut = 0;
  int refused = 0;
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    RandomRequests random(seed);
    v1::BatchReduceRequest batch;
    for (int i = random.Below(4); i >= 0; --i) *batch.add_inputs() = random.Input();
    for (int t = random.Below(6); t >= 0; --t) {
      v1::BatchReduceRequest::Task& task = *batch.add_tasks();
      task.set_input(random.Below(batch.inputs_size()));
      *task.mutable_request() = random.Request(batch.inputs(task.input()), whole_);
    }
    if (random.OneIn(10)) batch.mutable_inputs(batch.inputs_size() - 1)->set_offset(1000);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + Text(batch));
    const auto expected = whole_.BatchReduce(batch);
    const auto got = others_[seed % others_.size()].BatchReduce(batch);
    ASSERT_EQ(got.status(), expected.status());
    if (!got.ok()) continue;
    ASSERT_EQ(got->results_size(), batch.tasks_size());
    for (int t = 0; t < batch.tasks_size(); ++t) {
      ASSERT_EQ(Text(got->results(t).error()), Text(expected->results(t).error()));
      ExpectSame(got->results(t).response(), expected->results(t).response());
      cut += WasCut(got->results(t).response());
      refused += got->results(t).has_error();
    }
  }
  EXPECT_GT(cut, 50);
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace tensorreduce
