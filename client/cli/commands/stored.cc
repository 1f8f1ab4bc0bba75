// reducectl put, ls and rm

#include <string>
#include <vector>

#include "client/cli/commands/resources.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/inputs.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/elements.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// A view that skips most of its buffer would hold all of that against the server's quota.
absl::StatusOr<v1::Tensor> LoadCompactly(const Input& input) {
  TR_ASSIGN_OR_RETURN(v1::Tensor message, input.Load());
  const View& view = *input.view;
  if (!message.has_data() || view.size() > (view.span_end() - view.span_begin()) / 2)
    return message;
  TR_ASSIGN_OR_RETURN(const Tensor tensor, FromProto(message, "the input"));
  return ReadUnchanged(tensor.data, [&]() -> absl::StatusOr<v1::Tensor> {
    return ToProto(
        Tensor{View::Dense(view.dtype(), view.shape()), PackElements(tensor, view.dtype())});
  });
}

absl::Status Put(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Input input, OpenOneInput(command, session));
  v1::CreateStoredTensorRequest request;
  request.set_stored_tensor_id(ResourceId(command.names.front()));
  request.set_replace(command.replace);
  v1::StoredTensor& stored = *request.mutable_stored_tensor();
  TR_ASSIGN_OR_RETURN(*stored.mutable_tensor(), LoadCompactly(input));
  if (command.ttl) *stored.mutable_ttl() = ToDuration(*command.ttl);

  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  const absl::Status status = client.CreateStoredTensor(request, session.Watched()).status();
  return absl::IsAlreadyExists(status) ? Advised(status, "--replace replaces it") : status;
}

absl::Status List(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  std::vector<v1::StoredTensor> tensors;
  if (command.names.empty()) {
    TR_ASSIGN_OR_RETURN(tensors, client.ListAllStoredTensors());
  } else {
    v1::GetStoredTensorRequest request;
    request.set_name(StoredTensorName(command.names.front()));
    TR_ASSIGN_OR_RETURN(tensors.emplace_back(), client.GetStoredTensor(request));
  }
  session.out() << Render(DescribeAll(tensors), PrintedFormat(command.json, command.csv));
  return absl::OkStatus();
}

absl::Status Remove(const Command& command, Session& session) {
  return RemoveEach(command, session, [](const Client& client, const std::string& name) {
    v1::DeleteStoredTensorRequest request;
    request.set_name(StoredTensorName(name));
    return client.DeleteStoredTensor(request);
  });
}

}  // namespace

Subcommand PutSubcommand() {
  return {
      .name = "put",
      .operands = "NAME FILE",
      .summary = "Store a tensor in a server's memory",
      .details =
          "Other commands then take --stored NAME in place of a file. A restart of the server "
          "drops it.",
      .required = "--server",
      .options = kInputOptions + "--ttl --replace",
      .examples = {"put x x.npy --server 127.0.0.1:50051",
                   "put wte model.safetensors --tensor wte.weight --ttl 2h --replace --server "
                   "127.0.0.1:50051"},
      .run = Put,
  };
}

Subcommand LsSubcommand() {
  return {
      .name = "ls",
      .operands = "[NAME]",
      .summary = "List stored tensors",
      .required = "--server",
      .options = kPrintingOptions,
      .examples = {"ls --server 127.0.0.1:50051", "ls x --json --server 127.0.0.1:50051"},
      .run = List,
  };
}

Subcommand RmSubcommand() {
  return {
      .name = "rm",
      .operands = "NAME...",
      .summary = "Remove stored tensors",
      .required = "--server",
      .examples = {"rm x --server 127.0.0.1:50051"},
      .run = Remove,
  };
}

}  // namespace tensorreduce::cli
