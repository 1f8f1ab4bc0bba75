// reducectl info

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/rendering/table.h"
#include "client/cli/session.h"
#include "tensor/io/json.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

using Amounts = std::map<std::string, int64_t>;

Cell JsonObject(const Amounts& amounts) {
  const auto field = [](std::string* text, const auto& entry) {
    absl::StrAppend(text, JsonString(entry.first), ": ", entry.second);
  };
  return {.json = absl::StrCat("{", absl::StrJoin(amounts, ", ", field), "}")};
}

Table LimitsTable(const Amounts& limits, const Amounts& usage) {
  Table table = {{"limit", "value", "used"}};
  for (const auto& [flag, value] : limits) {
    if (value == std::numeric_limits<int64_t>::max()) continue;
    const auto amount = absl::EndsWith(flag, "bytes") ? Cell::Bytes : Cell::Integer;
    const auto used = usage.find(flag);
    table.rows.push_back({Cell::Text("--" + flag), amount(value),
                          used == usage.end() ? Cell() : amount(used->second)});
  }
  return table;
}

absl::Status Info(const Command& command, Session& session) {
  TR_ASSIGN_OR_RETURN(const Client client, session.Connect());
  TR_ASSIGN_OR_RETURN(const v1::ServerInfo info, client.GetServerInfo());
  const Amounts limits(info.limits().begin(), info.limits().end());
  const Amounts usage(info.usage().begin(), info.usage().end());
  Table about = {
      {"server", "version", "backend", "device", "serves_files", "durable"},
      {{Cell::Text(command.server.empty() ? "embedded" : command.server),
        Cell::Text(info.version()), Cell::Text(info.backend()), Cell::Text(info.device()),
        Cell::Bool(info.serves_files()), Cell::Bool(info.durable())}}};
  if (command.json) {
    about.columns.insert(about.columns.end(), {"limits", "usage"});
    about.rows.front().insert(about.rows.front().end(), {JsonObject(limits), JsonObject(usage)});
    session.out() << RenderRecord(about, TableFormat::kJson);
  } else {
    session.out() << RenderRecord(about, TableFormat::kText) << '\n'
                  << Render(LimitsTable(limits, usage), TableFormat::kText);
  }
  return absl::OkStatus();
}

}  // namespace

Subcommand InfoSubcommand() {
  return {
      .name = "info",
      .summary = "Show a server's backend, limits and memory in use",
      .details = "Without --server, it shows what this process would compute on.",
      .options = "--json",
      .examples = {"info --server 127.0.0.1:50051", "info --json"},
      .run = Info,
  };
}

}  // namespace tensorreduce::cli
