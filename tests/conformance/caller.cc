#include "tests/conformance/caller.h"

#include <cstdint>

#include "google/protobuf/text_format.h"
#include "proto/convert.h"
#include "server/engine/engine.h"
#include "tensor/status_macros.h"

namespace tensorreduce::tests {
namespace {

Engine MakeEngine(Backend& backend, bool unlimited) {
  return {backend, unlimited ? Limits{.max_message_bytes = int64_t{1} << 40} : Limits{}};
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
  return ToReply(MakeEngine(backend_, unlimited_)
                     .Answer<v1::ReduceResponse>(ToMessage(input, reduction, options)));
}

absl::StatusOr<Reply> Caller::Cumulate(const Tensor& input, const Scan& scan) const {
  return ToReply(MakeEngine(backend_, unlimited_).Answer<v1::ScanResponse>(ToMessage(input, scan)));
}

absl::StatusOr<Reply> Caller::Merge(const std::vector<absl::Cord>& states,
                                    const MergeOptions& options) const {
  return ToReply(
      MakeEngine(backend_, unlimited_).Answer<v1::MergeResponse>(ToMessage(states, options)));
}

absl::StatusOr<Reply> Caller::ReduceText(const std::string& request) const {
  v1::ReduceRequest message;
  TR_RETURN_IF_ERROR(Parse(request, message));
  return ToReply(MakeEngine(backend_, unlimited_).Answer<v1::ReduceResponse>(message));
}

absl::StatusOr<Reply> Caller::ScanText(const std::string& request) const {
  v1::ScanRequest message;
  TR_RETURN_IF_ERROR(Parse(request, message));
  return ToReply(MakeEngine(backend_, unlimited_).Answer<v1::ScanResponse>(message));
}

}  // namespace tensorreduce::tests
