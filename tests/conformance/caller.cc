#include "tests/conformance/caller.h"

#include <cstdint>

#include "google/protobuf/text_format.h"
#include "proto/convert.h"
#include "server/engine/testing.h"
#include "tensor/status_macros.h"

namespace tensorreduce::tests {
namespace {

template <typename Response>
absl::StatusOr<Response> Ask(Backend& backend, bool unlimited, const Engine::Message& request) {
  Engine engine(backend, unlimited ? Limits{.max_message_bytes = int64_t{1} << 40} : Limits{});
  return Answer<Response>(engine, request);
}

template <typename Response>
absl::StatusOr<Reply> ToReply(const absl::StatusOr<Response>& response) {
  if (!response.ok()) return response.status();
  Reply reply;
  if (response->has_output()) {
    const absl::StatusOr<Tensor> output = FromProto(response->output(), "output");
    // Not INVALID_ARGUMENT, which a test could take for a refusal.
    if (!output.ok()) return absl::InternalError(output.status().message());
    reply.output = *output;
  }
  if constexpr (requires { response->state(); }) reply.state = response->state().data();
  if constexpr (requires { response->execution(); }) reply.plan = response->execution().plan();
  return reply;
}

absl::Status Parse(const std::string& text, google::protobuf::Message& message) {
  if (google::protobuf::TextFormat::ParseFromString(text, &message)) return absl::OkStatus();
  return absl::InternalError("the test's request doesn't parse");
}

}  // namespace

absl::StatusOr<Reply> Caller::Reduce(const Tensor& input, const Reduction& reduction,
                                     const Options& options) const {
  return ToReply(
      Ask<v1::ReduceResponse>(backend_, unlimited_, ToMessage(input, reduction, options)));
}

absl::StatusOr<Reply> Caller::Cumulate(const Tensor& input, const Scan& scan) const {
  return ToReply(Ask<v1::ScanResponse>(backend_, unlimited_, ToMessage(input, scan)));
}

absl::StatusOr<Reply> Caller::Merge(const std::vector<absl::Cord>& states,
                                    const MergeOptions& options) const {
  return ToReply(Ask<v1::MergeResponse>(backend_, unlimited_, ToMessage(states, options)));
}

absl::StatusOr<Reply> Caller::ReduceText(const std::string& request) const {
  v1::ReduceRequest message;
  TR_RETURN_IF_ERROR(Parse(request, message));
  return ToReply(Ask<v1::ReduceResponse>(backend_, unlimited_, message));
}

absl::StatusOr<Reply> Caller::ScanText(const std::string& request) const {
  v1::ScanRequest message;
  TR_RETURN_IF_ERROR(Parse(request, message));
  return ToReply(Ask<v1::ScanResponse>(backend_, unlimited_, message));
}

}  // namespace tensorreduce::tests
