#include "client/cli/commands/computation.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cli/commands/second_outputs.h"
#include "client/cli/inputs.h"
#include "client/cli/rendering/output.h"
#include "client/cli/rendering/spool.h"
#include "client/cli/rendering/text.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/file.h"
#include "tensor/io/npy_writer.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// Takes a command's results, one for each call. A .npy file is written as it arrives.
class Results final : private OutputSink {
 public:
  Results(const Command& command, Session& session)
      : command_(command), session_(session), spool_(SpoolDirectory(command)) {}

  OutputSink* Next(const std::string& name) {
    names_.push_back(name);
    spool_.NextReply();
    const bool npy_alone = WritesAFile(command_) && OutputFormatOf(command_) == "npy" &&
                           !command_.json && !command_.csv;
    return npy_alone ? static_cast<OutputSink*>(this) : &spool_;
  }

  void Keep(const Reply& reply) {
    state_ = reply.state;
    seconds_.push_back(reply.second_output);
  }

  absl::Status Deliver() {
    if (npy_ && seconds_.front().has_data()) session_.Note(LeftOutNote(seconds_.front()));
    if (!command_.omit_output) TR_RETURN_IF_ERROR(npy_ ? npy_->Finish() : DeliverSpool());
    return SaveState(command_, state_);
  }

 private:
  absl::Status Begin(int /*index*/, const v1::Tensor& tensor) override {
    TR_ASSIGN_OR_RETURN(const View view, StreamedView(tensor));
    TR_ASSIGN_OR_RETURN(NpyWriter npy,
                        NpyWriter::Create(command_.output, view.dtype(), view.shape()));
    npy_.emplace(std::move(npy));
    return absl::OkStatus();
  }
  absl::Status Append(int /*index*/, const absl::Cord& bytes) override {
    return npy_->Append(bytes);
  }

  absl::Status DeliverSpool() {
    TR_ASSIGN_OR_RETURN(std::vector<NamedTensor> results, spool_.Take(names_));
    TR_ASSIGN_OR_RETURN(results,
                        WithSecondOutputs(command_, std::move(results), seconds_, session_));
    if (!results.empty()) TR_RETURN_IF_ERROR(Print(command_, results, session_.out()));
    TR_RETURN_IF_ERROR(session_.Flush());
    TR_RETURN_IF_ERROR(WriteOutput(command_, results, session_.out()));
    return session_.Flush();
  }

  const Command& command_;
  Session& session_;
  std::vector<std::string> names_;
  Spool spool_;
  std::vector<v1::Tensor> seconds_;
  v1::State state_;
  std::optional<NpyWriter> npy_;
};

// What --explain and --verbose say about a call. `elapsed` is the whole call's.
void Explain(const Command& command, const Input& input, const v1::Execution& execution,
             absl::Duration elapsed, Session& session) {
  const std::string times = absl::StrFormat(
      "queue %.3f ms, transfer %.3f ms, compute %.3f ms", execution.queue_seconds() * 1e3,
      execution.transfer_seconds() * 1e3, execution.compute_seconds() * 1e3);
  if (command.verbose) {
    session.Note(
        absl::StrCat("backend ", execution.backend(), "; plan ", execution.plan(), "; ", times));
  }
  if (!command.explain) return;

  const View& view = *input.view;
  const int64_t bytes = SpanBytes(view);
  const double seconds = absl::ToDoubleSeconds(elapsed);
  const bool embedded = command.server.empty();
  const char* path = command.files.empty() ? "on the server" : embedded ? "read" : "sent";
  session.Note(absl::StrFormat("input    %s: %s %s, strides %s, %s %s",
                               input.name.empty() ? SourceName(command) : input.name,
                               Name(view.dtype()), ShapeToString(view.shape()),
                               ShapeToString(view.strides()), FormatBytes(bytes), path));
  session.Note(absl::StrCat("backend  ", execution.backend(),
                            embedded ? " in this process" : " at ", command.server));
  session.Note(absl::StrCat("plan     ", execution.plan()));
  session.Note(absl::StrCat("server   ", times));
  session.Note(
      absl::StrFormat("call     %.3f ms, %.3g GB/s", seconds * 1e3, bytes / seconds / 1e9));
}

}  // namespace

absl::Status ComputeEach(
    const Command& command, Session& session,
    absl::FunctionRef<absl::StatusOr<Reply>(const Client&, const std::string&, const v1::Tensor&,
                                            const CallOptions&)>
        call) {
  const bool has_prior = !command.accumulator.empty() || !command.state.empty();
  TR_ASSIGN_OR_RETURN(const std::vector<Input> inputs,
                      OpenInputs(command, session, /*only_one=*/has_prior));
  TR_RETURN_IF_ERROR(CheckOutput(command, inputs.size()));
  int64_t before = 0;
  int64_t after = 0;
  for (const Input& input : inputs) {
    TR_RETURN_IF_ERROR(input.view.status());
    after += SpanBytes(*input.view);
  }
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());

  Results results(command, session);
  for (const Input& input : inputs) {
    after -= SpanBytes(*input.view);
    TR_ASSIGN_OR_RETURN(const v1::Tensor tensor, input.Load());
    const absl::Time start = absl::Now();
    const absl::StatusOr<Reply> reply =
        call(client, input.name, tensor, session.Watched(results.Next(input.name), before, after));
    if (!reply.ok()) {
      return absl::IsUnavailable(reply.status()) ? reply.status()
                                                 : About(input.name, reply.status());
    }
    Explain(command, input, reply->execution, absl::Now() - start, session);
    results.Keep(*reply);
    before += SpanBytes(*input.view);
  }
  if (inputs.size() > 1) TR_RETURN_IF_ERROR(CheckAllWatches());
  return results.Deliver();
}

absl::Status ComputeOnce(
    const Command& command, Session& session,
    absl::FunctionRef<absl::StatusOr<Reply>(const Client&, const CallOptions&)> call) {
  TR_RETURN_IF_ERROR(CheckOutput(command, 1));
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  Results results(command, session);
  TR_ASSIGN_OR_RETURN(const Reply reply, call(client, session.Watched(results.Next(""))));
  results.Keep(reply);
  return results.Deliver();
}

absl::StatusOr<v1::State> ReadState(const std::string& path) {
  TR_ASSIGN_OR_RETURN(const absl::Cord bytes, ReadFile(path));
  v1::State state;
  state.set_data(bytes);
  return state;
}

}  // namespace tensorreduce::cli
