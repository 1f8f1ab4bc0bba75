// Reduce, Scan and Merge as unary calls.

#include <cmath>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "tests/geometries.h"
#include "tests/inputs.h"
#include "tests/reference.h"
#include "tests/requests.h"
#include "tests/service/fixture.h"

namespace tensorreduce::tests {
namespace {

using absl::StatusCode;

template <typename Message>
Message FromJson(const google::protobuf::Value& value) {
  std::string json;
  Message message;
  absl::Status status = google::protobuf::util::MessageToJsonString(value, &json);
  status.Update(google::protobuf::util::JsonStringToMessage(json, &message));
  EXPECT_EQ(status, absl::OkStatus());
  return message;
}

// Floats to 1e-6 of their value, and all else exactly.
void ExpectSameValues(const v1::Tensor& got, const v1::Tensor& want) {
  EXPECT_EQ(got.dtype(), want.dtype());
  EXPECT_EQ(ShapeToString(got.shape()), ShapeToString(want.shape()));
  ASSERT_EQ(got.values_size(), want.values_size());
  const double tolerance = IsFloat(FromProto(want.dtype(), "dtype").value()) ? 1e-6 : 0;
  for (int i = 0; i < want.values_size(); ++i) {
    const double a = got.values(i);
    const double b = want.values(i);
    const bool close = std::isfinite(b) && std::fabs(a - b) <= tolerance * std::fabs(b);
    ASSERT_TRUE(close || a == b || (std::isnan(a) && std::isnan(b)))
        << "output " << i << " is " << a << ", wanted " << b;
  }
}

class Unary : public Service {
 protected:
  // The file is a list of cases, each with a name, a method, a request, and an output or an error.
  void ExpectCases(const std::string& path) const {
    std::ifstream file(path);
    const std::string json(std::istreambuf_iterator<char>(file), {});
    google::protobuf::ListValue cases;
    ASSERT_EQ(google::protobuf::util::JsonStringToMessage(json, &cases), absl::OkStatus()) << path;
    ASSERT_GT(cases.values_size(), 0);
    for (const google::protobuf::Value& value : cases.values()) {
      const auto& fields = value.struct_value().fields();
      SCOPED_TRACE(fields.at("name").string_value());
      const absl::StatusOr<v1::Tensor> output =
          fields.at("method").string_value() == "Scan"
              ? OutputOf(Send(FromJson<v1::ScanRequest>(fields.at("request"))))
              : OutputOf(Send(FromJson<v1::ReduceRequest>(fields.at("request"))));
      const std::string code = fields.contains("error") ? fields.at("error").string_value() : "OK";
      EXPECT_EQ(absl::StatusCodeToString(output.status().code()), code) << output.status();
      if (output.ok() && code == "OK") {
        ExpectSameValues(*output, FromJson<v1::Tensor>(fields.at("output")));
      }
    }
  }
};
TR_SERVICE_SUITE(Unary);

TEST_P(Unary, HoldsTheCoreCases) { ExpectCases("tests/cases/core.json"); }

TEST_P(Unary, HoldsTheStatisticsCases) { ExpectCases("tests/cases/statistics.json"); }

TEST_P(Unary, SaysWhichBackendRan) {
  const auto response = Send(ToMessage(Vector(DType::kInt8, {1, 2}), Reduction{}, {}));
  ASSERT_EQ(response.status(), absl::OkStatus());
  EXPECT_EQ(response->execution().backend(), GetParam() == BackendChoice::kCuda ? "cuda" : "cpu");
}

TEST_P(Unary, GivesEachOf32ConcurrentClientsItsOwnAnswers) {
  constexpr int kClients = 32;
  std::vector<std::jthread> clients;
  clients.reserve(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients.emplace_back([this, client] {
      const std::unique_ptr<Stub> stub = Connect(/*large_replies=*/true);
      Random random(client);
      const DType dtype = kAllDTypes[client % kAllDTypes.size()];
      const Op op = std::array{Op::kSum, Op::kArgMax, Op::kVar, Op::kMin}[client % 4];
      for (const Geometry& geometry : FamilyGeometries(dtype)) {
        const Reduction reduction = {.op = op, .dims = geometry.dims};
        const Tensor input = RandomInput(dtype, geometry, reduction, random.Bits());
        ASSERT_EQ(Check(reference::Reduce(input, reduction),
                        OutputOf(Call(*stub, &Stub::Reduce, ToMessage(input, reduction, {})))),
                  absl::OkStatus())
            << Describe(input, reduction);
      }
      const Tensor input = RandomInput(dtype, {.shape = {20'001}}, {}, random.Bits());
      EXPECT_EQ(Check(reference::Cumulate(input, {}),
                      OutputOf(Call(*stub, &Stub::Scan, ToMessage(input, Scan{})))),
                absl::OkStatus())
          << Describe(input, Scan{});
    });
  }
}

TEST_P(Unary, MergesTheStatesThatItReturned) {
  const Tensor whole = RandomInput(DType::kFloat16, {.shape = {90, 7}, .dims = {0}}, {});
  const Reduction reduction = {.op = Op::kStd, .dims = {0}};
  std::vector<absl::Cord> states;
  for (const int64_t begin : {0, 30, 60}) {
    const auto response =
        Send(ToMessage(Narrow(whole, 0, begin, begin + 30), reduction, {.omit_output = true}));
    ASSERT_EQ(response.status(), absl::OkStatus());
    states.push_back(response->state().data());
  }
  EXPECT_EQ(Check(reference::Reduce(whole, reduction), OutputOf(Send(ToMessage(states, {})))),
            absl::OkStatus());
}

TEST_P(Unary, CarriesMessagesPastGrpcsDefaultLimit) {
  const Tensor input = RandomInput(DType::kInt64, {.shape = {700'000}}, {});
  EXPECT_EQ(Check(reference::Cumulate(input, {}), OutputOf(Send(ToMessage(input, Scan{})))),
            absl::OkStatus());
}

TEST_P(Unary, RefusesWhatIsOverALimitAndCarriesOn) {
  ASSERT_EQ(Start({.max_message_bytes = 10'000, .max_elements = 5000}), absl::OkStatus());
  const auto broadcast = [](int64_t size) {
    return RandomInput(DType::kFloat32, {.shape = {size}, .strides = {0}}, {});
  };
  const auto expect_over = [](const absl::Status& status, const char* flag) {
    EXPECT_EQ(status.code(), StatusCode::kResourceExhausted) << status;
    EXPECT_TRUE(absl::StrContains(status.message(), flag)) << status;
  };
  expect_over(Send(ToMessage(broadcast(5001), Reduction{}, {})).status(), "--max-elements");
  expect_over(Send(ToMessage(broadcast(3000), Scan{})).status(), "--max-message-bytes");
  expect_over(Send(ToMessage(RandomInput(DType::kFloat32, {.shape = {3000}}, {}), Reduction{}, {}))
                  .status(),
              "--max-message-bytes");
  EXPECT_EQ(Send(ToMessage(broadcast(5000), Reduction{}, {})).status(), absl::OkStatus());
}

TEST_P(Unary, RefusesAnUnknownFieldAtAnyDepth) {
  const Tensor input = Vector(DType::kFloat32, {1, 2});
  const auto expect_refused = [&](auto request, auto part) {
    google::protobuf::Message* message = part(request);
    message->GetReflection()->MutableUnknownFields(message)->AddVarint(999, 1);
    const absl::Status status = Send(request).status();
    EXPECT_EQ(status.code(), StatusCode::kUnimplemented)
        << message->GetTypeName() << ": " << status;
  };
  const auto itself = [](auto& request) { return &request; };
  const auto its_input = [](auto& request) { return request.mutable_input(); };

  const v1::ReduceRequest reduce =
      ToMessage(input, {},
                {.accumulator = Dense(DType::kFloat32, {}, {1}), .placement = Placement{{0}, {2}}});
  expect_refused(reduce, itself);
  expect_refused(reduce, its_input);
  expect_refused(reduce, [](auto& request) { return request.mutable_reduction(); });
  expect_refused(reduce, [](auto& request) { return request.mutable_accumulator(); });
  expect_refused(reduce, [](auto& request) { return request.mutable_placement(); });
  expect_refused(ToMessage(input, Scan{}), itself);
  expect_refused(ToMessage(input, Scan{}), its_input);

  const absl::Cord state = Send(ToMessage(input, {}, {.omit_output = true})).value().state().data();
  const v1::MergeRequest merge = ToMessage({state, state}, MergeOptions{});
  expect_refused(merge, itself);
  expect_refused(merge, [](auto& request) { return request.mutable_states(1); });
}

}  // namespace
}  // namespace tensorreduce::tests
