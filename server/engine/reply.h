// From outcomes to the fields of a response.

#ifndef TENSORREDUCE_SERVER_ENGINE_REPLY_H_
#define TENSORREDUCE_SERVER_ENGINE_REPLY_H_

#include <cstdint>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "kernels/state/outcome.h"
#include "server/engine/call.h"
#include "server/engine/data/feed.h"
#include "server/engine/limits.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

// How a response gives its output. kSent is an output that has gone ahead in chunks.
enum class Encoding : uint8_t { kData, kValues, kSent };

// For the output of `input`.
Encoding EncodingOf(const v1::Tensor& input, const Call& call);

// What the response will hold of its outputs and state, saturating at 2^63 - 1.
int64_t HeldBytes(const OutcomeSize& size, Encoding encoding);
// A unary reply must fit one message.
absl::Status CheckReply(const Call& call, const Limits& limits, absl::int128 bytes);

// A row-major tensor whose bytes go in chunks.
v1::Tensor StreamedTensor(DType dtype, const Extents& shape);
absl::StatusOr<v1::Tensor> EncodeOutput(const Tensor& output, Encoding encoding);
// `fed` succeeded.
v1::Execution ExecutionOf(const Fed& fed, const Call& call, const Backend& backend);

template <typename Response>
absl::StatusOr<Response> ResponseOf(const Outcome& outcome, Encoding encoding) {
  Response response;
  if constexpr (requires { response.state(); }) {
    if (outcome.state) response.mutable_state()->set_data(*outcome.state);
    if (outcome.second_output) {
      TR_ASSIGN_OR_RETURN(*response.mutable_second_output(),
                          EncodeOutput(*outcome.second_output,
                                       encoding == Encoding::kSent ? Encoding::kData : encoding));
    }
  }
  if (outcome.output) {
    TR_ASSIGN_OR_RETURN(*response.mutable_output(), EncodeOutput(*outcome.output, encoding));
  }
  return response;
}

template <typename Response>
absl::StatusOr<Response> ResponseOf(const Fed& fed, Encoding encoding, const Call& call,
                                    const Backend& backend) {
  TR_RETURN_IF_ERROR(fed.outcome.status());
  TR_ASSIGN_OR_RETURN(Response response, ResponseOf<Response>(*fed.outcome, encoding));
  *response.mutable_execution() = ExecutionOf(fed, call, backend);
  return response;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_REPLY_H_
