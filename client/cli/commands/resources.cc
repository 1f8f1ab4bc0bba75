#include "client/cli/commands/resources.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "client/cli/options/names.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

Cell TimeCell(const google::protobuf::Timestamp& time) {
  return time.seconds() == 0 ? Cell() : Cell::Time(absl::FromUnixSeconds(time.seconds()));
}

std::string Dims(const v1::Reduction& reduction) {
  if (reduction.elementwise()) return "none";
  return reduction.dims().empty() ? "all" : absl::StrJoin(reduction.dims(), ",");
}

// The op, or the dims, of each of the accumulator's reductions.
std::string OfEach(const v1::Accumulator& accumulator, std::string (*text)(const v1::Reduction&)) {
  if (accumulator.reductions().empty()) return text(accumulator.reduction());
  return absl::StrJoin(accumulator.reductions(), " ", [&](std::string* out, const auto& named) {
    *out += text(named.reduction());
  });
}

std::string OpName(const v1::Reduction& reduction) {
  return std::string(NameOf(OpNames(), reduction.op()));
}

}  // namespace

google::protobuf::Duration ToDuration(absl::Duration duration) {
  // The type ends at 10,000 years.
  const timespec time = absl::ToTimespec(std::min(duration, absl::Seconds(315'576'000'000)));
  google::protobuf::Duration message;
  message.set_seconds(time.tv_sec);
  message.set_nanos(static_cast<int32_t>(time.tv_nsec));
  return message;
}

Table DescribeAll(const std::vector<v1::StoredTensor>& tensors) {
  Table table = {{"name", "dtype", "shape", "bytes", "created", "expires"}};
  for (const v1::StoredTensor& stored : tensors) {
    table.rows.push_back({Cell::Text(ResourceId(stored.name())),
                          Cell::Text(NameOf(DataTypeNames(), stored.tensor().dtype())),
                          Cell::Shape(stored.tensor().shape()), Cell::Bytes(stored.size_bytes()),
                          TimeCell(stored.create_time()), TimeCell(stored.expire_time())});
  }
  return table;
}

Table DescribeAll(const std::vector<v1::Accumulator>& accumulators) {
  Table table = {
      {"name", "op", "dim", "contributions", "bytes", "generation", "created", "expires"}};
  for (const v1::Accumulator& one : accumulators) {
    table.rows.push_back({Cell::Text(ResourceId(one.name())), Cell::Text(OfEach(one, OpName)),
                          Cell::Text(OfEach(one, Dims)), Cell::Integer(one.contribution_count()),
                          Cell::Bytes(one.size_bytes()), Cell::Text(one.generation()),
                          TimeCell(one.create_time()), TimeCell(one.expire_time())});
  }
  return table;
}

absl::Status RemoveEach(const Command& command, Session& session,
                        absl::FunctionRef<absl::Status(const Client&, const std::string&)> remove) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  absl::Status last;
  for (const std::string& name : command.names) {
    const absl::Status status = remove(client, name);
    if (status.ok()) continue;
    if (!last.ok()) session.Note(last.message());
    last = status;
    if (!absl::IsNotFound(status)) break;
  }
  return last;
}

}  // namespace tensorreduce::cli
