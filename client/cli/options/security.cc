#include "client/cli/options/security.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/command.h"
#include "client/internal/diagnosis.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

using client_internal::Diagnosis;

Option::Reader Setting(std::string Credentials::* field) {
  return [field](const std::string& value, Command& command) {
    command.credentials.*field = value;
    return absl::OkStatus();
  };
}

Option::Reader Switch(bool Credentials::* field) {
  return [field](const std::string&, Command& command) {
    command.credentials.*field = true;
    return absl::OkStatus();
  };
}

absl::Status AddVariable(const OptionSyntax& option, CommandLine& line) {
  std::string variable = absl::StrReplaceAll(option.name, {{"--", "TENSORREDUCE_"}, {"-", "_"}});
  absl::AsciiStrToUpper(&variable);
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == '\0') return absl::OkStatus();
  bool on = true;
  if (option.value.empty() && !absl::SimpleAtob(value, &on)) {
    return absl::InvalidArgumentError(absl::StrCat(variable, " must be 1, true, 0 or false"));
  }
  if (on) line.options.push_back({option.name, value});
  return absl::OkStatus();
}

std::string_view AdviceFor(Diagnosis diagnosis) {
  switch (diagnosis) {
    case Diagnosis::kTokenInPlainText:
      return "give --tls or --tls-ca, or --allow-plaintext-token if a service mesh encrypts it";
    case Diagnosis::kServerHasNoTls:
    case Diagnosis::kMayHaveNoTls:
      return "leave out the --tls options and TENSORREDUCE_TLS variables, or check the port";
    case Diagnosis::kOutOfDate:
      return "renew it, or check this machine's clock";
    case Diagnosis::kUnknownAuthority:
      return "give its CA with --tls-ca";
    case Diagnosis::kWrongName:
      return "give a name that it has in --server or --tls-server-name";
    case Diagnosis::kMayNeedTls:
      return "if it does, give --tls or --tls-ca";
    case Diagnosis::kMayNeedCertificate:
      return "if it does, give --tls-cert and --tls-key";
    case Diagnosis::kMayRefuseCertificate:
      return "check that --tls-cert is in date, and signed by the server's --tls-client-ca";
  }
  return "";
}

}  // namespace

const std::vector<Option>& SecurityOptions() {
  static const std::vector<Option> options = {
      {{"--tls", ""}, "Use TLS, as the next four imply", Switch(&Credentials::tls)},
      {{"--tls-ca", "FILE"},
       "The CAs to trust; by default the system's",
       Setting(&Credentials::ca_file)},
      {{"--tls-cert", "FILE"},
       "A client certificate, for mutual TLS",
       Setting(&Credentials::cert_file)},
      {{"--tls-key", "FILE"}, "Its key", Setting(&Credentials::key_file)},
      {{"--tls-server-name", "NAME"},
       "The name in the server's certificate; by default HOST",
       Setting(&Credentials::server_name)},
      {{"--token-file", "FILE"},
       "Send the first token in this file",
       Setting(&Credentials::token_file)},
      {{"--allow-plaintext-token", ""},
       "Send it beyond loopback without TLS, as within a service mesh",
       Switch(&Credentials::allow_plaintext_token)},
  };
  return options;
}

bool IsSecurityOption(std::string_view name) {
  return std::ranges::any_of(SecurityOptions(),
                             [&](const Option& option) { return option.syntax.name == name; });
}

absl::Status RefuseTokenArgument(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (argument != "--token" && !argument.starts_with("--token=")) continue;
    return absl::InvalidArgumentError(
        "there is no --token, as other users can see a command line; give --token-file");
  }
  return absl::OkStatus();
}

absl::Status AddSecurityVariables(CommandLine& line) {
  if (!line.Has("--server")) return absl::OkStatus();
  for (const Option& option : SecurityOptions()) {
    if (!line.Has(option.syntax.name)) TR_RETURN_IF_ERROR(AddVariable(option.syntax, line));
  }
  return absl::OkStatus();
}

std::string_view SecurityAdvice(const Credentials& credentials, const absl::Status& error) {
  if (const std::optional<Diagnosis> found = client_internal::DiagnosisOf(error)) {
    return AdviceFor(*found);
  }
  if (!absl::IsUnauthenticated(error)) return "";
  return credentials.token_file.empty()
             ? "give --token-file"
             : "the first token of --token-file must be one of the server's";
}

}  // namespace tensorreduce::cli
