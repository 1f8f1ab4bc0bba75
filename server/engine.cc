#include "server/engine.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "kernels/merge_job.h"
#include "kernels/outcome.h"
#include "kernels/reduce_job.h"
#include "kernels/scan_job.h"
#include "proto/convert.h"
#include "proto/schema.h"
#include "server/request.h"
#include "server/stopwatch.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

enum class Encoding : uint8_t { kData, kValues };

// An empty tensor written by hand has neither field, and counts as `values`.
Encoding EncodingOf(const v1::Tensor& tensor) {
  return tensor.has_data() ? Encoding::kData : Encoding::kValues;
}

absl::Status CheckRequest(const google::protobuf::Message& request, const Limits& limits) {
  TR_RETURN_IF_ERROR(CheckRequestBytes(limits, request.ByteSizeLong()));
  return CheckKnownFields(request);
}

absl::int128 ReplyBytes(const OutcomeSize& size, Encoding encoding) {
  const bool has_values = encoding == Encoding::kValues && size.output_bytes > 0;
  const absl::int128 output =
      has_values ? absl::int128(size.elements) * sizeof(double) : size.output_bytes;
  return output + size.state_bytes;
}

// Holds a lease for as long as the job needs it, and no longer.
template <typename Job>
absl::StatusOr<Outcome> Execute(Backend& backend, const Job& job, const absl::Cord& input,
                                v1::Execution& execution) {
  Stopwatch stopwatch;
  const std::unique_ptr<Lease> lease = backend.Acquire();
  execution.set_queue_seconds(stopwatch.Lap());
  TR_ASSIGN_OR_RETURN(const std::byte* staged, lease->Stage(input));
  const double upload_seconds = stopwatch.Lap();
  TR_ASSIGN_OR_RETURN(Outcome outcome, job.Run(*lease, staged));
  execution.set_compute_seconds(stopwatch.Lap() - outcome.download_seconds);
  execution.set_transfer_seconds(upload_seconds + outcome.download_seconds);
  execution.set_backend(backend.name());
  execution.set_plan(outcome.plan);
  return outcome;
}

template <typename Response>
absl::Status Fill(const Outcome& outcome, Encoding encoding, Response& response) {
  if constexpr (requires { response.state(); }) {
    if (outcome.state) response.mutable_state()->set_data(*outcome.state);
  }
  if (!outcome.output) return absl::OkStatus();
  if (encoding == Encoding::kValues) {
    TR_ASSIGN_OR_RETURN(*response.mutable_output(), ToProtoValues(*outcome.output));
  } else {
    *response.mutable_output() = ToProto(*outcome.output);
  }
  return absl::OkStatus();
}

template <typename Response, typename Job>
absl::StatusOr<Response> Answer(Backend& backend, const Limits& limits, const Job& job,
                                const absl::Cord& input, Encoding encoding) {
  TR_RETURN_IF_ERROR(CheckReplyBytes(limits, ReplyBytes(job.size(), encoding)));
  Response response;
  TR_ASSIGN_OR_RETURN(const Outcome outcome,
                      Execute(backend, job, input, *response.mutable_execution()));
  TR_RETURN_IF_ERROR(Fill(outcome, encoding, response));
  return response;
}

}  // namespace

absl::StatusOr<v1::ReduceResponse> Engine::Reduce(const v1::ReduceRequest& request) const {
  TR_RETURN_IF_ERROR(CheckRequest(request, limits_));
  TR_ASSIGN_OR_RETURN(const Tensor input, ReadTensor(request.input(), "input", limits_));
  TR_ASSIGN_OR_RETURN(const Reduction reduction, ReadReduction(request.reduction()));
  TR_ASSIGN_OR_RETURN(const ReduceOptions options, ReadReduceOptions(request, limits_));
  TR_ASSIGN_OR_RETURN(const ReduceJob job, ReduceJob::Create(input.view, reduction, options));
  return Answer<v1::ReduceResponse>(backend_, limits_, job, input.data,
                                    EncodingOf(request.input()));
}

absl::StatusOr<v1::ScanResponse> Engine::Scan(const v1::ScanRequest& request) const {
  TR_RETURN_IF_ERROR(CheckRequest(request, limits_));
  TR_ASSIGN_OR_RETURN(const Tensor input, ReadTensor(request.input(), "input", limits_));
  TR_ASSIGN_OR_RETURN(const tensorreduce::Scan scan, ReadScan(request));
  TR_ASSIGN_OR_RETURN(const ScanJob job, ScanJob::Create(input.view, scan));
  return Answer<v1::ScanResponse>(backend_, limits_, job, input.data, EncodingOf(request.input()));
}

absl::StatusOr<v1::MergeResponse> Engine::Merge(const v1::MergeRequest& request) const {
  TR_RETURN_IF_ERROR(CheckRequest(request, limits_));
  std::optional<Reduction> reduction;
  if (request.has_reduction()) {
    TR_ASSIGN_OR_RETURN(reduction, ReadReduction(request.reduction()));
  }
  std::vector<absl::Cord> states;
  states.reserve(request.states_size());
  for (const v1::State& state : request.states()) states.push_back(state.data());
  TR_ASSIGN_OR_RETURN(
      const MergeJob job,
      MergeJob::Create(states, reduction, request.return_state(), request.omit_output()));
  TR_RETURN_IF_ERROR(CheckReplyBytes(limits_, ReplyBytes(job.size(), Encoding::kData)));
  TR_ASSIGN_OR_RETURN(const Outcome outcome, job.Run());
  v1::MergeResponse response;
  TR_RETURN_IF_ERROR(Fill(outcome, Encoding::kData, response));
  return response;
}

}  // namespace tensorreduce
