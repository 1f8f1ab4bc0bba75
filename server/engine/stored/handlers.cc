#include "server/engine/stored/handlers.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/convert.h"
#include "server/engine/reply.h"
#include "server/engine/resources.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

v1::StoredTensor Describe(const std::string& id, const StoredTensor& stored) {
  v1::StoredTensor message;
  message.set_name(absl::StrCat(kStoredTensors, "/", id));
  *message.mutable_tensor() = ViewToProto(stored.view, stored.bytes);
  *message.mutable_create_time() = ToTimestamp(stored.created);
  if (stored.expires != absl::InfiniteFuture())
    *message.mutable_expire_time() = ToTimestamp(stored.expires);
  message.set_size_bytes(stored.bytes);
  return message;
}

}  // namespace

absl::StatusOr<v1::StoredTensor> StoredTensorHandlers::Create(
    const v1::CreateStoredTensorRequest& request, Call& call) const {
  const std::string& id = request.stored_tensor_id();
  TR_RETURN_IF_ERROR(CheckId(id, "stored_tensor_id"));
  absl::Duration ttl = absl::InfiniteDuration();
  if (request.stored_tensor().has_ttl()) {
    TR_ASSIGN_OR_RETURN(ttl, ReadTtl(request.stored_tensor().ttl(), "stored_tensor.ttl"));
  }
  TR_ASSIGN_OR_RETURN(const Input input,
                      inputs_.Open(request.stored_tensor().tensor(), "stored_tensor.tensor", call));
  // Insert decides, but this spares a long upload.
  if (!request.replace()) TR_RETURN_IF_ERROR(store_.CheckFree(id, absl::Now()));

  Source& source = *input.source;
  const ByteRange all{0, source.size()};
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<StoredTensor> stored,
                      store_.Allocate(input.view, all.size(), absl::Now()));
  TR_RETURN_IF_ERROR(call.Reserve(source.NeedFor(RangesIn(source, all))));
  source.StartDigest();
  TR_RETURN_IF_ERROR(Upload(source, all, call, inputs_.backend(), stored->buffer.get()));
  TR_ASSIGN_OR_RETURN(stored->digest, source.FinishDigest());
  TR_RETURN_IF_ERROR(call.EndOfInput());

  stored->created = absl::Now();
  stored->expires = stored->created + ttl;
  TR_RETURN_IF_ERROR(store_.Insert(id, stored, request.replace(), stored->created));
  return Describe(id, *stored);
}

absl::StatusOr<v1::StoredTensor> StoredTensorHandlers::Get(
    const v1::GetStoredTensorRequest& request, Call& call) const {
  TR_ASSIGN_OR_RETURN(const std::string id, IdOfName(request.name(), kStoredTensors, "name"));
  TR_ASSIGN_OR_RETURN(const auto stored, store_.Find(id, absl::Now()));
  v1::StoredTensor message = Describe(id, *stored);
  if (!request.return_data()) return message;

  const std::unique_ptr<Source> source = StoredSource(stored, inputs_.backend());
  const ByteRange all{0, stored->bytes};
  TR_RETURN_IF_ERROR(CheckReply(call, inputs_.limits(), all.size()));
  TR_RETURN_IF_ERROR(call.Reserve(source->NeedFor(RangesIn(*source, all)) +
                                  MemoryNeed{.host = call.eager() ? 0 : all.size()}));
  if (call.eager()) {
    message.mutable_tensor()->set_streamed_bytes(all.size());
    TR_RETURN_IF_ERROR(ReadInOrder(*source, all, call, [&](int64_t, const absl::Cord& bytes) {
      return call.Send(0, message.tensor(), bytes);
    }));
  } else {
    TR_ASSIGN_OR_RETURN(const absl::Cord bytes, Load(*source, all, call));
    message.mutable_tensor()->set_data(bytes);
  }
  return message;
}

absl::StatusOr<v1::ListStoredTensorsResponse> StoredTensorHandlers::List(
    const v1::ListStoredTensorsRequest& request, Call&) const {
  TR_ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  std::vector<TensorStore::Entry> entries = store_.List(page.after, page.size + 1, absl::Now());
  v1::ListStoredTensorsResponse response;
  if (std::ssize(entries) > page.size) {
    entries.pop_back();
    response.set_next_page_token(PageToken(entries.back().first));
  }
  for (const auto& [id, stored] : entries) *response.add_stored_tensors() = Describe(id, *stored);
  return response;
}

absl::StatusOr<google::protobuf::Empty> StoredTensorHandlers::Delete(
    const v1::DeleteStoredTensorRequest& request, Call&) const {
  TR_ASSIGN_OR_RETURN(const std::string id, IdOfName(request.name(), kStoredTensors, "name"));
  TR_RETURN_IF_ERROR(store_.Erase(id, absl::Now()));
  return google::protobuf::Empty();
}

}  // namespace tensorreduce
