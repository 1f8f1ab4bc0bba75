#include "server/engine/engine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/schema.h"
#include "proto/version.h"
#include "server/engine/accumulators/handlers.h"
#include "server/engine/handlers.h"
#include "server/engine/resources.h"
#include "server/engine/stored/handlers.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr double kBriefGpuElements = 0x1p30;
constexpr double kBriefCpuElements = 0x1p16;

// A task fails alone, but the death of the device is the whole call's, so that it is retried.
absl::StatusOr<v1::BatchReduceResponse> HandleBatchOnLiveDevice(
    const Inputs& inputs, cpu::ThreadPool* pool, const v1::BatchReduceRequest& request,
    Call& call) {
  TR_ASSIGN_OR_RETURN(v1::BatchReduceResponse response,
                      HandleBatchReduce(inputs, pool, request, call));
  const auto unavailable = [](const v1::BatchReduceResponse::Result& result) {
    return result.error().code() == static_cast<int>(absl::StatusCode::kUnavailable);
  };
  if (std::ranges::any_of(response.results(), unavailable))
    TR_RETURN_IF_ERROR(inputs.backend().Check());
  return response;
}

}  // namespace

template <typename Request, typename Handler, typename Context>
void Engine::Route(const Handler& handler, const Context& context) {
  routes_[Request::descriptor()] = [=](const Message& request, Call& call) -> Reply {
    const auto& typed = google::protobuf::DynamicCastMessage<Request>(request);
    TR_ASSIGN_OR_RETURN(auto response, std::invoke(handler, context, typed, call));
    return std::make_unique<decltype(response)>(std::move(response));
  };
}

Engine::Engine(Backend& backend, const Limits& limits, std::optional<DataRoot> data_root,
               accumulators::Registry* registry, Loans loans)
    : backend_(backend),
      limits_(WithDefaults(limits, backend.device_bytes())),
      admission_(limits_),
      store_(backend, limits_.max_stored_bytes),
      files_(data_root ? std::make_unique<Files>(*std::move(data_root), backend) : nullptr),
      loans_(std::move(loans)),
      inputs_(backend, limits_, store_, files_.get(), loans_),
      registry_(registry) {
  cpu::ThreadPool* const pool = registry != nullptr ? &registry->pool() : nullptr;
  Route<v1::ReduceRequest>(std::bind_front(HandleReduce, inputs_), pool);
  Route<v1::BatchReduceRequest>(std::bind_front(HandleBatchOnLiveDevice, inputs_), pool);
  Route<v1::ScanRequest>(&HandleScan, inputs_);
  Route<v1::MergeRequest>(std::bind_front(HandleMerge, inputs_), pool);
  Route<v1::GetServerInfoRequest>(
      [](const Engine* engine, const auto&, Call&) -> absl::StatusOr<v1::ServerInfo> {
        return engine->Info();
      },
      this);
  Route<v1::GetFileInfoRequest>(&Inputs::GetFileInfo, inputs_);

  const StoredTensorHandlers stored(store_, inputs_);
  Route<v1::CreateStoredTensorRequest>(&StoredTensorHandlers::Create, stored);
  Route<v1::GetStoredTensorRequest>(&StoredTensorHandlers::Get, stored);
  Route<v1::ListStoredTensorsRequest>(&StoredTensorHandlers::List, stored);
  Route<v1::DeleteStoredTensorRequest>(&StoredTensorHandlers::Delete, stored);

  if (registry_ == nullptr) return;
  using accumulators::Handlers;
  const Handlers accumulators(*registry_, inputs_);
  Route<v1::CreateAccumulatorRequest>(&Handlers::Create, accumulators);
  Route<v1::GetAccumulatorRequest>(&Handlers::Get, accumulators);
  Route<v1::ListAccumulatorsRequest>(&Handlers::List, accumulators);
  Route<v1::DeleteAccumulatorRequest>(&Handlers::Delete, accumulators);
  Route<v1::ContributeRequest>(&Handlers::Contribute, accumulators);
  Route<v1::ResetAccumulatorRequest>(&Handlers::Reset, accumulators);
}

Engine::Reply Engine::Handle(const Message& request, Call& call) const {
  const auto route = routes_.find(request.GetDescriptor());
  if (route == routes_.end())
    return absl::UnimplementedError(absl::StrCat("nothing handles a ", request.GetTypeName()));
  TR_RETURN_IF_ERROR(CheckKnownFields(request));
  return route->second(request, call);
}

bool Engine::IsBrief(const v1::ReduceRequest& request) const {
  const v1::Tensor& input = request.input();
  if (input.has_file() || OpHas(request.reduction().op(), kOrders) ||
      request.accumulator().has_file() || admission_.usage().calls > backend_.capacity()) {
    return false;
  }
  double elements = 1;
  for (const int64_t size : input.shape()) elements *= std::abs(static_cast<double>(size));
  if (input.has_stored_tensor() && input.dtype() == v1::DATA_TYPE_UNSPECIFIED) {
    const absl::StatusOr<std::string> id = IdOfName(input.stored_tensor(), kStoredTensors, "");
    const auto stored = id.ok() ? store_.Find(*id, absl::Now()) : id.status();
    if (stored.ok()) elements = static_cast<double>((*stored)->view.size());
  }
  return elements <= (backend_.device_bytes() > 0 ? kBriefGpuElements : kBriefCpuElements);
}

void Engine::Sweep() {
  store_.Sweep(absl::Now());
  if (registry_ != nullptr) registry_->Sweep();
}

v1::ServerInfo Engine::Info() const {
  v1::ServerInfo info;
  info.set_version(kVersion);
  info.set_backend(backend_.name());
  info.set_device(backend_.description());
  info.set_serves_files(files_ != nullptr);
  const auto add = [&](const char* flag, int64_t limit, std::optional<int64_t> usage = {}) {
    (*info.mutable_limits())[flag] = limit;
    if (usage) (*info.mutable_usage())[flag] = *usage;
  };
  const Admission::Usage usage = admission_.usage();
  add("max-message-bytes", limits_.max_message_bytes);
  add("max-elements", limits_.max_elements);
  add("max-calls", limits_.max_calls, usage.calls);
  add("max-request-bytes", limits_.max_request_bytes, usage.request_bytes);
  add("max-window-bytes", limits_.max_window_bytes, usage.window_bytes);
  add("max-memory-bytes", limits_.max_memory_bytes, usage.memory.host);
  if (limits_.max_device_bytes > 0)
    add("max-device-bytes", limits_.max_device_bytes, usage.memory.backend);
  add("max-stored-bytes", limits_.max_stored_bytes, store_.used_bytes());
  add("streams", backend_.capacity());
  if (registry_ != nullptr) {
    const accumulators::Options& options = registry_->options();
    info.set_durable(options.durable());
    add("max-accumulator-bytes", options.max_bytes, registry_->bytes());
    if (const accumulators::Quota& kept = registry_->kept_quota(); kept.limit() > 0)
      add("max-kept-bytes", kept.limit(), kept.used());
    add("max-contributions", options.max_contributions);
    add("staging-slots", options.staging_slots, registry_->slots_held());
  }
  return info;
}

}  // namespace tensorreduce
