// A server on loopback, for each backend, and a client with gRPC's stock limits.

#ifndef TENSORREDUCE_TESTS_SERVICE_FIXTURE_H_
#define TENSORREDUCE_TESTS_SERVICE_FIXTURE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "proto/status.h"
#include "server/server.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"
#include "tests/reference.h"

namespace tensorreduce::tests {

using Stub = v1::ReduceService::Stub;

// With a deadline, so that a hang fails.
std::unique_ptr<grpc::ClientContext> NewContext();

template <typename Request, typename Response>
absl::StatusOr<Response> Call(Stub& stub,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request) {
  Response response;
  const grpc::Status status = (stub.*method)(NewContext().get(), request, &response);
  if (!status.ok()) return FromGrpc(status);
  return response;
}

template <typename Response>
absl::StatusOr<v1::Tensor> OutputOf(const absl::StatusOr<Response>& response) {
  if (!response.ok()) return response.status();
  return response->output();
}

absl::Status Check(const absl::StatusOr<reference::Answer>& want,
                   const absl::StatusOr<v1::Tensor>& output);
void ExpectError(const absl::Status& status, absl::StatusCode code, std::string_view words);

// Moves the buffer's bytes to the end of `stream`, and leaves `streamed_bytes`.
void MoveTo(absl::Cord& stream, v1::Tensor& tensor);
void MoveTo(absl::Cord& stream, v1::State& state);

// A Stream call, a step at a time.
class OpenStream {
 public:
  struct Result {
    v1::StreamReply reply;
    // By index, with their `data`.
    std::map<int, v1::Tensor> tensors;
    std::map<int, absl::Cord> states;
  };

  OpenStream(Stub& stub, const v1::StreamHeader& header);

  // In chunks of `chunk_bytes`. It stops if the call has ended.
  void Write(const absl::Cord& bytes, size_t chunk_bytes = 1 << 20);
  void Write(const v1::StreamRequest& message) { stream_->Write(message); }
  void HalfClose() { stream_->WritesDone(); }
  void Cancel() { context_->TryCancel(); }
  // Takes one message, or returns false at the end.
  bool ReadOne();
  // Reads to the end.
  absl::StatusOr<Result> Finish();

 private:
  std::unique_ptr<grpc::ClientContext> context_ = NewContext();
  std::unique_ptr<grpc::ClientReaderWriter<v1::StreamRequest, v1::StreamResponse>> stream_;
  Result result_;
};

class Service : public testing::TestWithParam<BackendChoice> {
 protected:
  void SetUp() override;

  // Replaces the server.
  absl::Status Start(const Limits& limits, const std::string& data_root = "");
  // Each has a connection of its own.
  std::unique_ptr<Stub> Connect(bool large_replies = false) const;

  absl::StatusOr<v1::ReduceResponse> Send(const v1::ReduceRequest& request) const;
  absl::StatusOr<v1::ScanResponse> Send(const v1::ScanRequest& request) const;
  absl::StatusOr<v1::MergeResponse> Send(const v1::MergeRequest& request) const;
  // A whole call. It writes everything first, unless the header asks for eager output.
  absl::StatusOr<OpenStream::Result> Stream(const v1::StreamHeader& header, const absl::Cord& bytes,
                                            size_t chunk_bytes = 1 << 20) const;
  // Streams the request's input, and gives its output.
  absl::StatusOr<v1::Tensor> Stream(v1::ReduceRequest request, bool eager = false,
                                    size_t chunk_bytes = 1 << 20) const;
  absl::StatusOr<v1::Tensor> Stream(v1::ScanRequest request, bool eager = false) const;

  // Waits until the server says that it uses `amount` of the limit `flag`.
  void AwaitUsage(const std::string& flag, int64_t amount) const;
  // Until no call is left, and no memory is reserved.
  void AwaitIdle() const;

  std::unique_ptr<Server> server_;
  // Only this one takes replies over 4 MiB.
  std::unique_ptr<Stub> stub_;
  std::unique_ptr<Stub> stock_;
};

#define TR_SERVICE_SUITE(Suite)                                               \
  INSTANTIATE_TEST_SUITE_P(cpu, Suite, testing::Values(BackendChoice::kCpu)); \
  INSTANTIATE_TEST_SUITE_P(cuda, Suite, testing::Values(BackendChoice::kCuda))

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_SERVICE_FIXTURE_H_
