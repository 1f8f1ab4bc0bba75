#include "client/internal/secrets.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/internal/diagnosis.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

constexpr size_t kMaxFileBytes = 16 << 20;

// Where Debian, Red Hat, SUSE and Alpine keep them. No path of the build is among them.
constexpr std::array kSystemRoots = {"/etc/ssl/certs/ca-certificates.crt",
                                     "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                     "/etc/ssl/cert.pem"};

bool IsRegular(const std::string& path) {
  std::error_code unused;
  return std::filesystem::is_regular_file(path, unused);
}

absl::StatusOr<std::string> FindSystemRoots() {
  for (const char* variable : {"SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}) {
    if (const char* path = std::getenv(variable); path != nullptr && *path != '\0') return path;
  }
  for (const char* path : kSystemRoots) {
    if (IsRegular(path)) return path;
  }
  return absl::NotFoundError(
      "this system has no root certificates; give a CA file, or set SSL_CERT_FILE");
}

// Not mapped, as it may be rewritten in place. Errors speak of it as `what`.
absl::StatusOr<std::string> Read(const std::string& path, std::string_view what) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  std::string text;
  for (std::array<char, 4096> block; file != nullptr && std::ferror(file.get()) == 0;) {
    if (text.size() > kMaxFileBytes) return Invalid(what, " is over 16 MiB");
    if (std::feof(file.get()) != 0) return text;
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("can't read ", what));
}

// The first of its kind in `pem`, or null.
template <typename T>
std::unique_ptr<T, void (*)(T*)> Parse(const std::string& pem,
                                       T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                       void (*release)(T*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> bytes(BIO_new_mem_buf(pem.data(), pem.size()),
                                                  BIO_free);
  // Otherwise OpenSSL would ask at the terminal.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return {read(bytes.get(), nullptr, no_password, nullptr), release};
}

absl::Status Check(const TlsFiles& files, const Credentials& paths) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  if (Parse(files.roots, PEM_read_bio_X509_AUX, X509_free) == nullptr) {
    return Invalid("the CA file ", paths.ca_file, " holds no PEM certificate");
  }
  if (paths.cert_file.empty()) return absl::OkStatus();
  const auto certificate = Parse(files.certificates, PEM_read_bio_X509_AUX, X509_free);
  if (certificate == nullptr) {
    return Invalid("the certificate file ", paths.cert_file, " holds no PEM certificate");
  }
  const auto key = Parse(files.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (key == nullptr) {
    return Invalid("the key file ", paths.key_file, " holds no unencrypted PEM key");
  }
  if (X509_check_private_key(certificate.get(), key.get()) == 1) return absl::OkStatus();
  return Invalid("the key in ", paths.key_file, " is not that of the certificate in ",
                 paths.cert_file);
}

std::string_view FirstToken(std::string_view text) {
  for (std::string_view line : absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && !line.starts_with('#')) return line;
  }
  return "";
}

absl::Status CheckSettings(const Credentials& given, const std::vector<Address>& addresses) {
  if (given.cert_file.empty() != given.key_file.empty()) {
    return Invalid("a client certificate needs both its file and its key's");
  }
  if (!given.token.empty() && !given.token_file.empty()) {
    return Invalid("give a token or a token file, not both");
  }
  if (!std::ranges::all_of(given.server_name, absl::ascii_isgraph)) {
    return Invalid("the server name has a character that no host's name has");
  }
  const bool has_token = !given.token.empty() || !given.token_file.empty();
  if (!has_token || given.tls || given.allow_plaintext_token) return absl::OkStatus();
  const auto exposed = std::ranges::find_if_not(addresses, &Address::IsLoopback);
  if (exposed == addresses.end()) return absl::OkStatus();
  return Diagnosed(Diagnosis::kTokenInPlainText, exposed->ToString());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Secrets>> Secrets::Load(Credentials credentials,
                                                       const std::vector<Address>& addresses) {
  credentials.tls |= !credentials.ca_file.empty() || !credentials.cert_file.empty() ||
                     !credentials.server_name.empty();
  TR_RETURN_IF_ERROR(CheckSettings(credentials, addresses));
  if (credentials.tls && credentials.ca_file.empty()) {
    TR_ASSIGN_OR_RETURN(credentials.ca_file, FindSystemRoots());
  }
  // The program may change its directory before they are read again.
  for (std::string* path : {&credentials.ca_file, &credentials.cert_file, &credentials.key_file,
                            &credentials.token_file}) {
    std::error_code error;
    const std::filesystem::path whole = std::filesystem::absolute(*path, error);
    if (!error && !path->empty()) *path = whole;
  }

  std::unique_ptr<Secrets> secrets(new Secrets(std::move(credentials)));
  const absl::MutexLock lock(secrets->mutex_);
  TR_RETURN_IF_ERROR(secrets->LoadTls());
  TR_RETURN_IF_ERROR(secrets->LoadToken());
  return secrets;
}

absl::Status Secrets::LoadTls() {
  const Credentials& paths = credentials_;
  if (!paths.tls) return absl::OkStatus();
  TlsFiles files;
  TR_ASSIGN_OR_RETURN(files.roots, Read(paths.ca_file, "the CA file " + paths.ca_file));
  if (!paths.cert_file.empty()) {
    TR_ASSIGN_OR_RETURN(files.certificates,
                        Read(paths.cert_file, "the certificate file " + paths.cert_file));
    TR_ASSIGN_OR_RETURN(files.key, Read(paths.key_file, "the key file " + paths.key_file));
  }
  if (tls_ != nullptr && *tls_ == files) return absl::OkStatus();
  TR_RETURN_IF_ERROR(Check(files, paths));
  tls_ = std::make_shared<const TlsFiles>(std::move(files));
  return absl::OkStatus();
}

absl::Status Secrets::LoadToken() {
  std::string token = credentials_.token;
  if (!credentials_.token_file.empty()) {
    // Without its path, which by a slip may be the token itself.
    TR_ASSIGN_OR_RETURN(const std::string text, Read(credentials_.token_file, "the token file"));
    token = FirstToken(text);
    if (token.empty())
      return Invalid("the token file ", credentials_.token_file, " holds no token");
  }
  if (token.empty()) return absl::OkStatus();
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Invalid("the token must be printable ASCII, with no spaces");
  }
  std::string value = "Bearer " + token;
  if (authorization_ == nullptr || *authorization_ != value) {
    authorization_ = std::make_shared<const std::string>(std::move(value));
  }
  return absl::OkStatus();
}

void Secrets::Reload() {
  const Credentials& paths = credentials_;
  if (!paths.tls && paths.token_file.empty()) return;
  const absl::MutexLock lock(mutex_);
  // A pipe has been read to its end, and to open it again might block.
  if (IsRegular(paths.token_file)) LoadToken().IgnoreError();
  if (IsRegular(paths.ca_file) &&
      (paths.cert_file.empty() || (IsRegular(paths.cert_file) && IsRegular(paths.key_file)))) {
    LoadTls().IgnoreError();
  }
}

std::shared_ptr<const TlsFiles> Secrets::tls() {
  const absl::MutexLock lock(mutex_);
  return tls_;
}

std::shared_ptr<const std::string> Secrets::authorization() {
  const absl::MutexLock lock(mutex_);
  return authorization_;
}

}  // namespace tensorreduce::client_internal
