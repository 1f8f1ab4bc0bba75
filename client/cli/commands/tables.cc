#include "client/cli/commands/tables.h"

#include <string>

#include "client/cli/rendering/output.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {

absl::StatusOr<Scalar> ValueOf(const v1::BatchReduceResponse::Result& result, int64_t i) {
  TR_RETURN_IF_ERROR(FromProto(result.error()));
  TR_ASSIGN_OR_RETURN(const Tensor output,
                      FromProto(result.response().output(), "the reply's output"));
  const int64_t size = SizeOf(output.view.dtype());
  if (std::ssize(output.data) < (i + 1) * size)
    return absl::InternalError("the reply lacks a value");
  return Scalar::Load(output.view.dtype(), std::string(output.data.Subcord(i * size, size)).data());
}

absl::Status CheckOutputFormat(const Command& command) {
  const std::string_view format = OutputFormatOf(command);
  if (command.output.empty() || format == "csv" || format == "json") return absl::OkStatus();
  return absl::InvalidArgumentError(command.operation +
                                    " writes a table, so --output takes a .csv or .json file");
}

absl::Status Deliver(const Command& command, const Table& table, Session& session) {
  if (command.output.empty() || command.json || command.csv) {
    session.out() << Render(table, PrintedFormat(command.json, command.csv));
    TR_RETURN_IF_ERROR(session.Flush());
  }
  if (command.output.empty()) return absl::OkStatus();
  const TableFormat format =
      OutputFormatOf(command) == "csv" ? TableFormat::kCsv : TableFormat::kJson;
  TR_RETURN_IF_ERROR(WriteEncoded(command, absl::Cord(Render(table, format)), session.out()));
  return session.Flush();
}

}  // namespace tensorreduce::cli
