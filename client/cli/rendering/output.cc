#include "client/cli/rendering/output.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/rendering/text.h"
#include "tensor/format.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/escape.h"
#include "tensor/io/file.h"
#include "tensor/io/json.h"
#include "tensor/io/write.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

std::string DirectoryOf(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path().string() : ".";
}

absl::Status CheckWritable(const std::string& path) {
  if (path.empty() || access(path.c_str(), W_OK) == 0) return absl::OkStatus();
  if (errno == ENOENT && access(DirectoryOf(path).c_str(), W_OK) == 0) return absl::OkStatus();
  const int number = errno;
  return absl::ErrnoToStatus(number, absl::StrCat(path, ": can't write"));
}

absl::StatusOr<absl::Cord> Encode(const Command& command, std::string_view format,
                                  const std::vector<NamedTensor>& results) {
  if (format != "json" || ShowsNames(command, results)) return EncodeTensors(format, results);
  return EncodeTensors(format, {{"", results.front().tensor}});
}

}  // namespace

bool WritesAFile(const Command& command) {
  return !command.output.empty() && command.output != "-";
}

std::string_view OutputFormatOf(const Command& command) {
  return command.output_format.empty() ? OutputFormat(command.output) : command.output_format;
}

absl::Status CheckOutput(const Command& command, size_t count) {
  if (command.csv) TR_RETURN_IF_ERROR(CheckTensorCount("csv", count));
  if (!command.output.empty()) {
    const absl::Status holds = CheckTensorCount(OutputFormatOf(command), count);
    if (!holds.ok()) return About(command.output, holds);
  }
  if (!command.save_state.empty() && count != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("--save-state takes one tensor's state, but there are ", count,
                     "; pick one with --tensor"));
  }
  if (WritesAFile(command)) TR_RETURN_IF_ERROR(CheckWritable(command.output));
  return CheckWritable(command.save_state);
}

std::string SpoolDirectory(const Command& command) {
  std::error_code ignored;
  const bool is_special = std::filesystem::is_other(command.output, ignored) ||
                          std::filesystem::is_symlink(command.output, ignored);
  if (WritesAFile(command) && !is_special) {
    return DirectoryOf(command.output);
  }
  const char* directory = std::getenv("TMPDIR");
  return directory == nullptr || *directory == '\0' ? "/tmp" : directory;
}

bool ShowsNames(const Command& command, const std::vector<NamedTensor>& results) {
  if (results.size() != 1) return true;
  const std::string& name = results.front().name;
  return !name.empty() && !command.tensors.empty() && !absl::c_linear_search(command.tensors, name);
}

absl::Status Print(const Command& command, const std::vector<NamedTensor>& results,
                   std::ostream& out) {
  const bool named = ShowsNames(command, results);
  if (command.json && !named) {
    WriteJson(results.front().tensor, out);
  } else if (command.json || command.csv) {
    TR_ASSIGN_OR_RETURN(const absl::Cord text,
                        Encode(command, command.json ? "json" : "csv", results));
    out << text;
  } else if (command.output.empty()) {
    for (const auto& [name, tensor] : results) {
      const std::string text = Format(tensor);
      if (named) out << EscapeForTerminal(name) << (absl::StrContains(text, '\n') ? ":\n" : ": ");
      out << text << '\n';
    }
  }
  return absl::OkStatus();
}

absl::Status WriteOutput(const Command& command, const std::vector<NamedTensor>& results,
                         std::ostream& out) {
  if (command.output.empty()) return absl::OkStatus();
  const absl::StatusOr<absl::Cord> bytes = Encode(command, OutputFormatOf(command), results);
  return bytes.ok() ? WriteEncoded(command, *bytes, out) : About(command.output, bytes.status());
}

absl::Status WriteEncoded(const Command& command, const absl::Cord& bytes, std::ostream& out) {
  if (WritesAFile(command)) return WriteFile(command.output, bytes);
  constexpr size_t kPieceBytes = size_t{8} << 20;
  for (size_t at = 0; at < bytes.size() && out; at += kPieceBytes)
    out << Transient(bytes.Subcord(at, kPieceBytes));
  return absl::OkStatus();
}

absl::Status SaveState(const Command& command, const v1::State& state) {
  if (command.save_state.empty()) return absl::OkStatus();
  if (state.data().empty()) return absl::InternalError("the reply holds no state");
  return WriteFile(command.save_state, state.data());
}

}  // namespace tensorreduce::cli
