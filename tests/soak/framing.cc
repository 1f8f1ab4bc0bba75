#include "tests/soak/framing.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "proto/reply_buffers.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::soak {
namespace {

std::string PathOf(const google::protobuf::Descriptor& request) {
  const google::protobuf::ServiceDescriptor& service = *request.file()->service(0);
  for (int i = 0; i < service.method_count(); ++i) {
    if (service.method(i)->input_type() == &request)
      return absl::StrCat("/", service.full_name(), "/", service.method(i)->name());
  }
  LOG(FATAL) << "no method takes a " << request.name();
}

std::vector<const google::protobuf::FieldDescriptor*> FieldsSetIn(const Message& message) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// In the order of the fields, which is a stream's as long as no request has a prior.
void TakeBuffers(Message& message, absl::Cord& buffers) {
  const auto take = [&](auto* holder) {
    if (holder == nullptr || holder->data().empty()) return;
    const auto bytes = static_cast<int64_t>(holder->data().size());
    buffers.Append(holder->data());
    holder->clear_data();
    holder->set_streamed_bytes(bytes);
  };
  take(google::protobuf::DynamicCastMessage<v1::Tensor>(&message));
  take(google::protobuf::DynamicCastMessage<v1::State>(&message));
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  for (const auto* field : FieldsSetIn(message)) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) TakeBuffers(*reflection.MutableMessage(&message, field), buffers);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      TakeBuffers(*reflection.MutableRepeatedMessage(&message, field, i), buffers);
  }
}

}  // namespace

Framed Unary(const Message& request) {
  return {PathOf(*request.GetDescriptor()), {request.SerializeAsCord()}};
}

Framed Streamed(const Message& request, tests::Random& random) {
  v1::StreamRequest message;
  v1::StreamHeader& header = *message.mutable_header();
  for (int i = 0; i < header.descriptor()->field_count(); ++i) {
    const auto* const field = header.descriptor()->field(i);
    if (field->message_type() == request.GetDescriptor())
      header.GetReflection()->MutableMessage(&header, field)->CopyFrom(request);
  }
  header.set_eager_output(random.Chance(0.5));
  absl::Cord buffers;
  TakeBuffers(header, buffers);

  Framed call{PathOf(*message.GetDescriptor()), {message.SerializeAsCord()}, true};
  const auto size = static_cast<int64_t>(buffers.size());
  const int64_t step = std::min<int64_t>(random.Between(size / 8, size) + 1, 2'000'003);
  for (int64_t at = 0; at < size; at += step) {
    message.set_chunk(buffers.Subcord(at, step));
    call.messages.push_back(message.SerializeAsCord());
  }
  return call;
}

absl::Status ReadResponse(const Framed& call, const std::vector<absl::Cord>& replies,
                          Message& response) {
  absl::Status malformed = absl::InternalError(call.path + " gave a malformed reply");
  if (!call.streamed)
    return replies.size() == 1 && response.ParseFromString(replies[0]) ? absl::OkStatus()
                                                                       : malformed;

  v1::StreamReply reply;
  std::map<std::pair<int, bool>, absl::Cord> buffers;
  for (const absl::Cord& bytes : replies) {
    v1::StreamResponse message;
    if (!message.ParseFromString(bytes)) return malformed;
    reply.MergeFrom(message.reply());
    buffers[{message.chunk().index(), message.chunk().state()}].Append(message.chunk().data());
  }
  const auto fill = [](auto* holder, const absl::Cord& buffer) {
    if (holder == nullptr) return buffer.empty();
    if (std::cmp_not_equal(holder->streamed_bytes(), buffer.size())) return false;
    holder->set_data(buffer);
    return true;
  };
  TR_RETURN_IF_ERROR(ForEachOutput(reply, [&](int index, ReplyBuffers holders) {
    const bool whole = fill(holders.tensor, buffers[{index, false}]) &&
                       fill(holders.state, buffers[{index, true}]);
    return whole ? absl::OkStatus() : malformed;
  }));
  const auto fields = FieldsSetIn(reply);
  if (fields.size() != 1 || fields[0]->message_type() != response.GetDescriptor()) return malformed;
  response.CopyFrom(reply.GetReflection()->GetMessage(reply, fields[0]));
  return absl::OkStatus();
}

}  // namespace tensorreduce::soak
