// Says in plain words why a client and a server could not agree on security.
//
//   const absl::Status error = ConnectionError("gpu1:50051", cause, Security::kTls);
//   if (DiagnosisOf(error) == Diagnosis::kUnknownAuthority) Advise("give --tls-ca");

#ifndef TENSORREDUCE_CLIENT_INTERNAL_DIAGNOSIS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_DIAGNOSIS_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"

namespace tensorreduce::client_internal {

enum class Security { kPlainText, kTls, kMutualTls };

enum class Diagnosis {
  // INVALID_ARGUMENT.
  kTokenInPlainText,
  // UNAUTHENTICATED.
  kServerHasNoTls,
  kOutOfDate,
  kUnknownAuthority,
  kWrongName,
  // UNAVAILABLE: the server only closes the connection, as one that is stopping might too.
  kMayNeedTls,
  kMayHaveNoTls,
  kMayNeedCertificate,
  kMayRefuseCertificate,
};

// `cause` is gRPC's account, if there is one.
absl::Status Diagnosed(Diagnosis diagnosis, std::string_view address, std::string_view cause = "");

// For a client that could not connect.
absl::Status ConnectionError(std::string_view address, std::string_view cause, Security security);

// From the payload of one of those errors.
std::optional<Diagnosis> DiagnosisOf(const absl::Status& error);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_DIAGNOSIS_H_
