// The service without its transport: what the calls share, and which handler takes each request.
// Thread-safe. Handlers block until they have memory and a lease, and the work is done.
//
//   Engine engine(*backend, Limits{});
//   TR_ASSIGN_OR_RETURN(const auto response, engine.Handle(request, call));

#ifndef TENSORREDUCE_SERVER_ENGINE_ENGINE_H_
#define TENSORREDUCE_SERVER_ENGINE_ENGINE_H_

#include <functional>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "kernels/runtime/backend.h"
#include "server/engine/admission.h"
#include "server/engine/call.h"
#include "server/engine/data/data_root.h"
#include "server/engine/data/files.h"
#include "server/engine/data/input.h"
#include "server/engine/data/tensor_store.h"
#include "server/engine/limits.h"

namespace tensorreduce {

namespace accumulators {
class Registry;
}  // namespace accumulators
namespace v1 {
class ReduceRequest;
class ServerInfo;
}  // namespace v1

class Engine {
 public:
  using Message = google::protobuf::Message;
  using Reply = absl::StatusOr<std::unique_ptr<Message>>;

  // `backend` and `registry` must outlive the engine. Without a registry it has no accumulators.
  Engine(Backend& backend, const Limits& limits, std::optional<DataRoot> data_root = std::nullopt,
         accumulators::Registry* registry = nullptr, Loans loans = {});

  // `request` is that of any unary method, and the reply is its response.
  Reply Handle(const Message& request, Call& call) const;

  // Whether a call that was just admitted would find a lease free and be done in a
  // few milliseconds, provided that it needs little memory.
  bool IsBrief(const v1::ReduceRequest& request) const;

  // Frees what has expired. Call it now and then.
  void Sweep();

  // The answer to GetServerInfo.
  v1::ServerInfo Info() const;

  // With the defaults filled in.
  const Limits& limits() const { return limits_; }
  Admission& admission() { return admission_; }

 private:
  // `handler` is called with `context`, the request and the call.
  template <typename Request, typename Handler, typename Context>
  void Route(const Handler& handler, const Context& context);

  Backend& backend_;
  const Limits limits_;
  Admission admission_;
  TensorStore store_;
  std::unique_ptr<Files> files_;
  Loans loans_;
  Inputs inputs_;
  accumulators::Registry* registry_;
  absl::flat_hash_map<const google::protobuf::Descriptor*,
                      std::function<Reply(const Message&, Call&)>>
      routes_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_ENGINE_H_
