#include "client/internal/diagnosis.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tensorreduce::client_internal {
namespace {

constexpr std::string_view kPayload = "tensorreduce/diagnosis";

std::string_view Describe(Diagnosis diagnosis) {
  switch (diagnosis) {
    case Diagnosis::kTokenInPlainText:
      return "the token would cross the network in plain text";
    case Diagnosis::kServerHasNoTls:
      return "the server doesn't speak TLS";
    case Diagnosis::kOutOfDate:
      return "the server's certificate has expired or is not yet valid";
    case Diagnosis::kUnknownAuthority:
      return "the server's certificate is not signed by a CA that this client trusts";
    case Diagnosis::kWrongName:
      return "the server's certificate is for another name";
    case Diagnosis::kMayNeedTls:
      return "it closed the connection at once, as a server that requires TLS does";
    case Diagnosis::kMayHaveNoTls:
      return "it closed the connection during the handshake, as a server without TLS does";
    case Diagnosis::kMayNeedCertificate:
      return "it closed the connection, as a server that requires a client certificate does";
    case Diagnosis::kMayRefuseCertificate:
      return "it closed the connection, as a server that doesn't trust the client's certificate "
             "does";
  }
  return "";
}

// gRPC tells these apart only in words, which are its own, OpenSSL's or the system's.
std::optional<Diagnosis> Diagnose(std::string_view cause, Security security) {
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view one) { return absl::StrContainsIgnoreCase(cause, one); });
  };
  if (says({"wrong version number", "packet length too long"})) return Diagnosis::kServerHasNoTls;
  if (says({"has expired", "not yet valid"})) return Diagnosis::kOutOfDate;
  if (says({"certificate verify failed"})) return Diagnosis::kUnknownAuthority;
  if (says({"hostname verification", "not in peer certificate"})) return Diagnosis::kWrongName;
  if (says({"handshake read failed"})) return Diagnosis::kMayHaveNoTls;
  if (!says({"socket closed", "connection reset", "broken pipe", "end of tcp stream",
             "failed parsing http/2", " alert ", "unwrap failed"})) {
    return std::nullopt;
  }
  if (security == Security::kPlainText) return Diagnosis::kMayNeedTls;
  return security == Security::kTls ? Diagnosis::kMayNeedCertificate
                                    : Diagnosis::kMayRefuseCertificate;
}

absl::Status Unreachable(std::string_view address, std::string_view why, std::string_view cause) {
  return absl::UnavailableError(
      absl::StrCat("can't reach a server at ", address, "; ", why, " (", cause, ")"));
}

absl::Status ErrorFor(Diagnosis diagnosis, std::string_view address, std::string_view cause) {
  const std::string_view sentence = Describe(diagnosis);
  if (diagnosis == Diagnosis::kTokenInPlainText) {
    return absl::InvalidArgumentError(absl::StrCat(sentence, " to ", address));
  }
  if (diagnosis >= Diagnosis::kMayNeedTls) return Unreachable(address, sentence, cause);
  return absl::UnauthenticatedError(
      absl::StrCat("TLS with ", address, " failed: ", sentence, " (", cause, ")"));
}

}  // namespace

absl::Status Diagnosed(Diagnosis diagnosis, std::string_view address, std::string_view cause) {
  absl::Status error = ErrorFor(diagnosis, address, cause);
  error.SetPayload(kPayload, absl::Cord(std::string(1, static_cast<char>(diagnosis))));
  return error;
}

absl::Status ConnectionError(std::string_view address, std::string_view cause, Security security) {
  if (const std::optional<Diagnosis> found = Diagnose(cause, security))
    return Diagnosed(*found, address, cause);
  return Unreachable(address, "check that `reduced --listen` serves that address", cause);
}

std::optional<Diagnosis> DiagnosisOf(const absl::Status& error) {
  const std::optional<absl::Cord> payload = error.GetPayload(kPayload);
  if (!payload) return std::nullopt;
  return static_cast<Diagnosis>((*payload)[0]);
}

}  // namespace tensorreduce::client_internal
