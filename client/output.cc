#include "client/output.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "client/json.h"
#include "proto/convert.h"
#include "tensor/format.h"
#include "tensor/io/file.h"
#include "tensor/io/npy.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::Status DeliverOutput(const Command& command, const v1::Tensor& output, std::ostream& out) {
  TR_ASSIGN_OR_RETURN(const Tensor tensor, FromProto(output, "the reply's output"));
  if (command.json) {
    WriteJson(tensor, out);
  } else if (command.output.empty()) {
    out << Format(tensor) << '\n';
  }
  if (!out.flush()) return absl::DataLossError("can't write to standard output");
  return command.output.empty() ? absl::OkStatus() : WriteNpy(command.output, tensor);
}

}  // namespace

absl::Status Deliver(const Command& command, const v1::Tensor& output, const v1::State& state,
                     std::ostream& out) {
  const bool save_state = !command.save_state.empty();
  if (save_state && state.data().empty()) return absl::InternalError("the reply holds no state");
  if (!command.omit_output) TR_RETURN_IF_ERROR(DeliverOutput(command, output, out));
  return save_state ? WriteFile(command.save_state, state.data()) : absl::OkStatus();
}

std::string Describe(const v1::Execution& execution) {
  return absl::StrFormat("backend %s; plan %s; queue %.3f ms, transfer %.3f ms, compute %.3f ms",
                         execution.backend(), execution.plan(), execution.queue_seconds() * 1e3,
                         execution.transfer_seconds() * 1e3, execution.compute_seconds() * 1e3);
}

std::string MessageLine(std::string_view message) {
  std::string line = "reducectl: ";
  for (size_t i = 0; i < message.size(); ++i) {
    const auto byte = static_cast<unsigned char>(message[i]);
    // U+0080 to U+009F are controls too. UTF-8 writes them as 0xc2 and then their number.
    const bool high_control = byte == 0xc2 && i + 1 < message.size() &&
                              (static_cast<unsigned char>(message[i + 1]) & 0xe0) == 0x80;
    if (high_control || absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&line, "\\x%02x", message[high_control ? ++i : i]);
    } else {
      line += message[i];
    }
  }
  return line + "\n";
}

}  // namespace tensorreduce
