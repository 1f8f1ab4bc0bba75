// A server on loopback, for each backend, with requests written as text.

#ifndef TENSORREDUCE_TESTS_ACCUMULATORS_FIXTURE_H_
#define TENSORREDUCE_TESTS_ACCUMULATORS_FIXTURE_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/client.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "server/server.h"
#include "tests/accumulators/calls.h"
#include "tests/gpu.h"

namespace tensorreduce::tests {

template <typename Message>
Message Text(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

template <typename T>
void ExpectError(const absl::StatusOr<T>& result, absl::StatusCode code, const std::string& text) {
  ExpectError(result.status(), code, text);
}

class Accumulators : public testing::TestWithParam<BackendChoice> {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_ / "files");
    options_.data_root = folder_ / "files";
    const absl::Status status = Restart();
    if (!status.ok() && GetParam() == BackendChoice::kCuda) return ReportMissingGpu(status);
    ASSERT_EQ(status, absl::OkStatus());
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  absl::Status Restart() {
    stub_.reset();
    server_.reset();
    auto server = Server::Start(options_);
    if (!server.ok()) return server.status();
    server_ = *std::move(server);
    stub_ = Connect(server_->address());
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Accumulator> TryCreate(const std::string& request) {
    return Call(*stub_, &Stub::CreateAccumulator, Text<v1::CreateAccumulatorRequest>(request));
  }
  // The methods below are then about this one.
  void Create(const std::string& reduction) {
    open_ = TryCreate(absl::StrCat("accumulator_id: 'a", created_++, "' accumulator { reduction {",
                                   reduction, "} }"))
                .value();
  }
  template <typename Request>
  Request Addressed(const std::string& text) {
    auto request = Text<Request>(
        absl::StrCat("name: '", open_.name(), "' generation: '", open_.generation(), "'"));
    request.MergeFrom(Text<Request>(text));
    return request;
  }
  v1::ContributeRequest Request(const std::string& id, const std::string& rest = "") {
    return Addressed<v1::ContributeRequest>(absl::StrCat("contribution_id: '", id, "' ", rest));
  }
  v1::ContributeRequest Request(const std::string& id, const Tensor& tensor) {
    v1::ContributeRequest request = Request(id);
    AddPart(request, "", tensor);
    return request;
  }
  absl::StatusOr<v1::ContributeResponse> Send(const v1::ContributeRequest& request) {
    return Call(*stub_, &Stub::Contribute, request);
  }
  absl::StatusOr<v1::Accumulator> Get(const std::string& text = "return_output: true") {
    return Call(*stub_, &Stub::GetAccumulator, Addressed<v1::GetAccumulatorRequest>(text));
  }
  std::vector<double> Result(int member = 0) {
    return ValuesOf(Get().value().tensors(member).output());
  }
  v1::ServerInfo Info() { return Call(*stub_, &Stub::GetServerInfo, {}).value(); }
  // The call that asks counts against "max-calls".
  void AwaitUsage(const char* limit, int count) {
    while (Info().usage().at(limit) != count) absl::SleepFor(absl::Milliseconds(2));
  }

  const std::filesystem::path folder_ =
      std::filesystem::path(testing::TempDir()) / NewContributionId();
  ServerOptions options_{.listen = "127.0.0.1:0", .backend = GetParam(), .threads = 2};
  std::unique_ptr<Server> server_;
  std::unique_ptr<Stub> stub_;
  v1::Accumulator open_;
  int created_ = 0;
};

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_ACCUMULATORS_FIXTURE_H_
