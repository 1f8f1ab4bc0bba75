// Calls on accumulators with no client library in between, so that a test decides every retry and
// can leave a stream half sent.

#ifndef TENSORREDUCE_TESTS_ACCUMULATORS_CALLS_H_
#define TENSORREDUCE_TESTS_ACCUMULATORS_CALLS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/tensor.h"
#include "tests/service/fixture.h"

namespace tensorreduce::tests {

std::unique_ptr<Stub> Connect(const std::string& address);

void AddPart(v1::ContributeRequest& request, const std::string& key, const Tensor& tensor);
std::vector<double> ValuesOf(const v1::Tensor& tensor);

// A contribution over Stream. It is cancelled if it is destroyed before Finish.
class Upload {
 public:
  // Sends the header, with each `data` replaced by `streamed_bytes`.
  Upload(Stub& stub, v1::ContributeRequest request);
  ~Upload();

  int64_t bytes_left() const { return static_cast<int64_t>(unsent_.size()); }
  void Send(int64_t bytes);
  void HalfClose() { stream_->HalfClose(); }
  // Half-closes, whatever is left, and waits for the reply.
  absl::StatusOr<v1::ContributeResponse> Finish();
  // Sends the rest first.
  absl::StatusOr<v1::ContributeResponse> Complete();

 private:
  std::optional<OpenStream> stream_;
  absl::Cord unsent_;
};

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_ACCUMULATORS_CALLS_H_
