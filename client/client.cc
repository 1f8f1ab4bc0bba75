#include "client/client.h"

#include <algorithm>
#include <random>
#include <type_traits>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/internal/call.h"
#include "client/internal/connections.h"
#include "client/internal/spread.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "proto/status.h"
#include "tensor/scalar.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using client_internal::Call;
using client_internal::Connections;
using client_internal::Repeat;
using client_internal::Stub;
using Header = v1::StreamHeader;
using Reply = v1::StreamReply;

constexpr std::string_view kStoredTensors = "storedTensors/";
constexpr std::string_view kAccumulators = "accumulators/";
constexpr int kLargestPage = 1000;

// For an RPC that Stream can stand in for. `in` and `out` are its fields in a stream's messages.
template <typename Request, typename Response>
absl::StatusOr<Response> Send(Call& call, Request* (Header::*in)(), Response* (Reply::*out)(),
                              const Request& request, const CallOptions& options) {
  Header header;
  *(header.*in)() = request;
  TR_ASSIGN_OR_RETURN(Reply reply, client_internal::Dispatch(call, header, options));
  return std::move(*(reply.*out)());
}

// For an RPC that has no buffers.
template <typename Request, typename Response>
absl::StatusOr<Response> SendPlain(Call&& call,
                                   grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                const Request&, Response*),
                                   const Request& request) {
  constexpr bool kNamed = !std::is_same_v<Request, v1::GetServerInfoRequest>;
  Response response;
  TR_RETURN_IF_ERROR(call.Run({.named = kNamed}, [&](client_internal::Rpc rpc) {
    return FromGrpc((rpc.stub.*method)(&rpc.context, request, &response));
  }));
  return response;
}

template <typename Item, typename Request, typename Page>
absl::StatusOr<std::vector<Item>> ListAll(
    const Client& client, absl::StatusOr<Page> (Client::*list)(const Request&) const,
    const google::protobuf::RepeatedPtrField<Item>& (Page::*items)() const) {
  std::vector<Item> all;
  Request request;
  request.set_page_size(kLargestPage);
  do {
    TR_ASSIGN_OR_RETURN(const Page page, (client.*list)(request));
    all.insert(all.end(), (page.*items)().begin(), (page.*items)().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return all;
}

// Without its results.
absl::StatusOr<v1::Accumulator> LookUp(Call& call, const std::string& name) {
  v1::GetAccumulatorRequest get;
  get.set_name(name);
  return Send(call, &Header::mutable_get_accumulator, &Reply::mutable_get_accumulator, get, {});
}

// The server can count the groups itself, but not of labels that a stream brings.
bool LacksGroups(const v1::ReduceRequest& request) {
  const v1::Tensor& labels = request.operands().by();
  return request.operands().groups() == 0 && (!labels.data().empty() || !labels.values().empty());
}

// Labels that are wrong are left for the server to explain.
void CountGroups(v1::Operands& operands) {
  const absl::StatusOr<Tensor> labels = FromProto(operands.by(), "");
  operands.set_groups(1);
  if (!labels.ok() || IsFloat(labels->view.dtype())) return;
  absl::Cord data = labels->data;
  const std::string_view bytes = data.Flatten();
  Extents distinct = labels->view.shape();
  for (int d = 0; d < labels->view.rank(); ++d) {
    if (labels->view.strides()[d] == 0) distinct[d] = std::min<int64_t>(distinct[d], 1);
  }
  Int128 greatest = 0;
  labels->view.Box(Extents(distinct.size(), 0), distinct).ForEachOffset([&](int64_t at) {
    const DType dtype = labels->view.dtype();
    greatest = std::max(greatest, Scalar::Load(dtype, &bytes[at * SizeOf(dtype)]).integer());
  });
  operands.set_groups(static_cast<int64_t>(std::min<Int128>(greatest + 1, INT64_MAX)));
}

absl::Status WithAdvice(const absl::Status& status, std::string_view advice) {
  return Reworded(status, absl::StrCat(status.message(), "; ", advice));
}

}  // namespace

std::string StoredTensorName(std::string_view id) {
  return absl::StrCat(kStoredTensors, absl::StripPrefix(id, kStoredTensors));
}

std::string AccumulatorName(std::string_view id) {
  return absl::StrCat(kAccumulators, absl::StripPrefix(id, kAccumulators));
}

std::string_view ResourceId(std::string_view name) {
  if (!absl::ConsumePrefix(&name, kStoredTensors)) absl::ConsumePrefix(&name, kAccumulators);
  return name;
}

std::string NewContributionId() {
  // Drawn from the system each time: forked workers would share a seeded generator's ids.
  std::random_device random;
  return absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(), random());
}

absl::StatusOr<Client> Client::Connect(std::string_view address, const ClientOptions& options,
                                       const Credentials& credentials) {
  TR_ASSIGN_OR_RETURN(std::shared_ptr<Connections> connections,
                      Connections::To(address, credentials));
  return Client(std::move(connections), options);
}

Client::Client(std::shared_ptr<grpc::Channel> channel, const ClientOptions& options)
    : Client(Connections::Over(std::move(channel)), options) {}

Client::Client(std::shared_ptr<Connections> connections, const ClientOptions& options)
    : connections_(std::move(connections)), options_(options) {
  if (!connections_->has_lanes()) options_.connections = 1;
}

absl::StatusOr<v1::ReduceResponse> Client::Reduce(const v1::ReduceRequest& request,
                                                  const CallOptions& options) const {
  if (LacksGroups(request)) {
    v1::ReduceRequest counted = request;
    CountGroups(*counted.mutable_operands());
    return Reduce(counted, options);
  }
  Call call(*connections_, options_, Repeat::kFewTimes);
  return Send(call, &Header::mutable_reduce, &Reply::mutable_reduce, request, options);
}

absl::StatusOr<v1::ScanResponse> Client::Scan(const v1::ScanRequest& request,
                                              const CallOptions& options) const {
  Call call(*connections_, options_, Repeat::kFewTimes);
  return Send(call, &Header::mutable_scan, &Reply::mutable_scan, request, options);
}

absl::StatusOr<v1::MergeResponse> Client::Merge(const v1::MergeRequest& request,
                                                const CallOptions& options) const {
  Call call(*connections_, options_, Repeat::kFewTimes);
  return Send(call, &Header::mutable_merge, &Reply::mutable_merge, request, options);
}

absl::StatusOr<v1::BatchReduceResponse> Client::BatchReduce(const v1::BatchReduceRequest& request,
                                                            const CallOptions& options) const {
  if (std::ranges::any_of(request.tasks(), LacksGroups, &v1::BatchReduceRequest::Task::request)) {
    v1::BatchReduceRequest counted = request;
    for (v1::BatchReduceRequest::Task& task : *counted.mutable_tasks()) {
      if (LacksGroups(task.request())) CountGroups(*task.mutable_request()->mutable_operands());
    }
    return BatchReduce(counted, options);
  }
  Call call(*connections_, options_, Repeat::kFewTimes);
  return Send(call, &Header::mutable_batch_reduce, &Reply::mutable_batch_reduce, request, options);
}

absl::StatusOr<v1::ServerInfo> Client::GetServerInfo(
    const v1::GetServerInfoRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kFewTimes}, &Stub::GetServerInfo, request);
}

absl::StatusOr<v1::FileInfo> Client::GetFileInfo(const v1::GetFileInfoRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kFewTimes}, &Stub::GetFileInfo, request);
}

absl::StatusOr<v1::StoredTensor> Client::GetStoredTensor(const v1::GetStoredTensorRequest& request,
                                                         const CallOptions& options) const {
  Call call(*connections_, options_, Repeat::kFewTimes);
  return Send(call, &Header::mutable_get_stored_tensor, &Reply::mutable_get_stored_tensor, request,
              options);
}

absl::StatusOr<v1::Accumulator> Client::GetAccumulator(const v1::GetAccumulatorRequest& request,
                                                       const CallOptions& options) const {
  // A wait for a round outlasts a restart of the server, as the round does.
  Call call(*connections_, options_,
            request.wait_for() > 0 ? Repeat::kWithinBudget : Repeat::kFewTimes);
  return Send(call, &Header::mutable_get_accumulator, &Reply::mutable_get_accumulator, request,
              options);
}

absl::StatusOr<v1::ListStoredTensorsResponse> Client::ListStoredTensors(
    const v1::ListStoredTensorsRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kFewTimes}, &Stub::ListStoredTensors, request);
}

absl::StatusOr<v1::ListAccumulatorsResponse> Client::ListAccumulators(
    const v1::ListAccumulatorsRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kFewTimes}, &Stub::ListAccumulators, request);
}

absl::StatusOr<std::vector<v1::StoredTensor>> Client::ListAllStoredTensors() const {
  return ListAll(*this, &Client::ListStoredTensors, &v1::ListStoredTensorsResponse::stored_tensors);
}

absl::StatusOr<std::vector<v1::Accumulator>> Client::ListAllAccumulators() const {
  return ListAll(*this, &Client::ListAccumulators, &v1::ListAccumulatorsResponse::accumulators);
}

absl::StatusOr<v1::StoredTensor> Client::CreateStoredTensor(
    const v1::CreateStoredTensorRequest& request, const CallOptions& options) const {
  Call call(*connections_, options_, Repeat::kIfTurnedAway);
  return Send(call, &Header::mutable_create_stored_tensor, &Reply::mutable_create_stored_tensor,
              request, options);
}

absl::Status Client::DeleteStoredTensor(const v1::DeleteStoredTensorRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kIfTurnedAway}, &Stub::DeleteStoredTensor,
                   request)
      .status();
}

absl::StatusOr<v1::Accumulator> Client::CreateAccumulator(
    const v1::CreateAccumulatorRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kIfTurnedAway}, &Stub::CreateAccumulator,
                   request);
}

absl::Status Client::DeleteAccumulator(const v1::DeleteAccumulatorRequest& request) const {
  return SendPlain({*connections_, options_, Repeat::kIfTurnedAway}, &Stub::DeleteAccumulator,
                   request)
      .status();
}

absl::StatusOr<v1::ContributeResponse> Client::Contribute(const v1::ContributeRequest& request,
                                                          const CallOptions& options) const {
  Call call(*connections_, options_, Repeat::kWithinBudget);
  v1::ContributeRequest fixed = request;
  if (fixed.contribution_id().empty()) fixed.set_contribution_id(NewContributionId());
  if (fixed.generation().empty()) {
    TR_ASSIGN_OR_RETURN(const v1::Accumulator open, LookUp(call, fixed.name()));
    fixed.set_generation(open.generation());
    if (fixed.replay() == v1::ContributeRequest::REPLAY_UNSPECIFIED)
      fixed.set_replay(v1::ContributeRequest::REPLAY_REFUSE);
  }
  auto response =
      Send(call, &Header::mutable_contribute, &Reply::mutable_contribute, fixed, options);
  if (response.ok() || !call.in_doubt()) return response;
  return WithAdvice(
      response.status(),
      absl::StrFormat(
          R"(the contribution may have been counted: repeat it with id "%s" and generation "%s")",
          absl::Utf8SafeCHexEscape(fixed.contribution_id()),
          absl::Utf8SafeCHexEscape(fixed.generation())));
}

absl::StatusOr<v1::ResetAccumulatorResponse> Client::ResetAccumulator(
    const v1::ResetAccumulatorRequest& request, const CallOptions& options) const {
  Call call(*connections_, options_, Repeat::kWithinBudget);
  v1::ResetAccumulatorRequest fixed = request;
  if (fixed.return_output() || fixed.return_state()) fixed.set_hold(true);
  if (fixed.generation().empty()) {
    TR_ASSIGN_OR_RETURN(const v1::Accumulator open, LookUp(call, fixed.name()));
    // A reset that wants no result means to discard the open round, not the held one.
    const bool again = fixed.hold() && !open.held_generation().empty();
    fixed.set_generation(again ? open.held_generation() : open.generation());
  }
  auto response = Send(call, &Header::mutable_reset_accumulator, &Reply::mutable_reset_accumulator,
                       fixed, options);
  if (response.ok() && fixed.hold() && !request.hold()) {
    // The result is worth more than this error, which at worst makes the next reset repeat it.
    ReleaseGeneration(fixed.name(), fixed.generation()).IgnoreError();
  }
  if (response.ok() || !call.in_doubt()) return response;
  return WithAdvice(
      response.status(),
      absl::StrFormat(R"(the reset may have happened: repeat it with generation "%s")",
                      absl::Utf8SafeCHexEscape(fixed.generation())));
}

absl::Status Client::ReleaseGeneration(std::string_view name, std::string_view generation) const {
  // With none, a reset would discard the open round.
  if (generation.empty()) return absl::InvalidArgumentError("name the generation to release");
  v1::ResetAccumulatorRequest release;
  release.set_name(name);
  release.set_generation(generation);
  return ResetAccumulator(release).status();
}

}  // namespace tensorreduce
