#include "server/monitoring/observer.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/descriptor.h"
#include "grpcpp/server_context.h"
#include "proto/error_reason.h"
#include "server/monitoring/log.h"
#include "server/monitoring/metrics.h"
#include "spdlog/logger.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

// Anyone can be refused, and mustn't be able to fill the log that way.
constexpr int64_t kSecondsBetweenWarnings = 10;

uint64_t RandomId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

bool IsServersFault(const absl::Status& status) {
  return absl::IsInternal(status) || absl::IsDataLoss(status) || absl::IsUnknown(status);
}

// These two may quote an element or a result, which only the caller may see.
std::string Loggable(const absl::Status& status) {
  if (absl::IsInvalidArgument(status) || absl::IsOutOfRange(status))
    return absl::StatusCodeToString(status.code());
  return absl::CHexEscape(
      FromProto(ToProto(status)).ToString(absl::StatusToStringMode::kWithNoExtraData));
}

// From W3C's `traceparent`, VERSION-TRACEID-PARENTID-FLAGS. Empty if there is none that is valid.
std::string_view TraceId(std::string_view text) {
  constexpr std::string_view kForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const auto fits = [](char found, char wanted) {
    return wanted == '-' ? found == '-'
                         : (found >= '0' && found <= '9') || (found >= 'a' && found <= 'f');
  };
  // Later versions may add to the end.
  if (!std::ranges::equal(text.substr(0, kForm.size()), kForm, fits)) return {};
  const std::string_view id = text.substr(3, 32);
  return id.find_first_not_of('0') == std::string_view::npos ? std::string_view() : id;
}

void AddTraceId(std::string_view traceparent, std::vector<LogField>& fields) {
  if (const std::string_view id = TraceId(traceparent); !id.empty())
    fields.push_back({"trace_id", id});
}

void AddDetails(const CallRecord& record, std::vector<LogField>& fields) {
  fields.push_back({"op", record.op});
  fields.push_back({"received_bytes", record.received_bytes});
  fields.push_back({"sent_bytes", record.sent_bytes});
  if (record.queue_seconds) fields.push_back({"queue_seconds", *record.queue_seconds});
  if (record.transfer_seconds) fields.push_back({"transfer_seconds", *record.transfer_seconds});
  if (record.compute_seconds) fields.push_back({"compute_seconds", *record.compute_seconds});
}

}  // namespace

Observer::Observer(const google::protobuf::ServiceDescriptor& service, spdlog::logger& log,
                   Metrics* metrics)
    : service_(service),
      log_(log),
      metrics_(metrics),
      wants_details_(metrics != nullptr || log.should_log(spdlog::level::debug)),
      next_id_(RandomId()) {}

void Observer::Ended(grpc::CallbackServerContext& context, const absl::Status& status,
                     const CallRecord& record) {
  const double seconds = Stopwatch(record.arrival).Lap();
  if (metrics_ != nullptr) metrics_->Record(record, status.code(), seconds);
  const auto level = IsServersFault(status) ? spdlog::level::err : spdlog::level::debug;
  if (!log_.should_log(level)) return;

  const std::string id = absl::StrCat(absl::Hex(next_id_++, absl::kZeroPad16));
  context.AddTrailingMetadata("x-request-id", id);
  const std::string peer = context.peer();
  const std::string code = absl::StatusCodeToString(status.code());
  std::vector<LogField> fields = {{"request_id", id}};
  const auto& headers = context.client_metadata();
  if (const auto header = headers.find("traceparent"); header != headers.end())
    AddTraceId({header->second.data(), header->second.size()}, fields);
  fields.insert(fields.end(), {{"method", record.method, /*in_message=*/!record.streamed},
                               {"peer", peer, /*in_message=*/true},
                               {"code", code, /*in_message=*/true},
                               {"seconds", seconds, /*in_message=*/true}});
  if (record.detailed) AddDetails(record, fields);
  LogWithFields(
      log_, level,
      absl::StrFormat("%s from %s took %.6f s: %s", record.streamed ? "Stream" : record.method,
                      peer, seconds, Loggable(status)),
      fields);
}

void Observer::Refused(std::string_view path, std::string_view traceparent,
                       const absl::Status& status) {
  const auto* const method = service_.FindMethodByName(path.substr(path.rfind('/') + 1));
  const CallRecord record{.method = method != nullptr ? method->name() : "other",
                          .streamed = method != nullptr && method->client_streaming()};
  if (metrics_ != nullptr) metrics_->Record(record, status.code(), std::nullopt);

  const int64_t count = ++refusals_;
  const int64_t now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds(1);
  int64_t due = next_warning_seconds_;
  const bool warn = now >= due && next_warning_seconds_.compare_exchange_strong(
                                      due, now + kSecondsBetweenWarnings);
  const auto level = warn ? spdlog::level::warn : spdlog::level::debug;
  if (!log_.should_log(level)) return;
  const std::string code = absl::StatusCodeToString(status.code());
  std::vector<LogField> fields = {{"method", record.method, /*in_message=*/true}, {"code", code}};
  AddTraceId(traceparent, fields);
  LogWithFields(log_, level,
                absl::StrFormat("refused a call of %s (%d so far): %s", record.method, count,
                                status.message()),
                fields);
}

}  // namespace tensorreduce
