// For tests that call an engine with no transport.

#ifndef TENSORREDUCE_SERVER_ENGINE_TESTING_H_
#define TENSORREDUCE_SERVER_ENGINE_TESTING_H_

#include <cstdint>
#include <utility>

#include "server/engine/engine.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

// A whole unary call.
template <typename Response>
absl::StatusOr<Response> Answer(Engine& engine, const Engine::Message& request) {
  const auto bytes = static_cast<int64_t>(request.ByteSizeLong());
  TR_RETURN_IF_ERROR(CheckRequestBytes(engine.limits(), bytes));
  TR_ASSIGN_OR_RETURN(Admission::Ticket ticket, engine.admission().Enter(bytes));
  Call call(ticket);
  TR_ASSIGN_OR_RETURN(const auto reply, engine.Handle(request, call));
  return std::move(*google::protobuf::DynamicCastMessage<Response>(reply.get()));
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_TESTING_H_
