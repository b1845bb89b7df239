#include "proto/credentials.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "engine/core/byte_size.h"
#include "engine/core/descriptor.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::wire {
namespace {

/// gRPC takes 8 KiB of metadata.
constexpr std::size_t kMaxTokenBytes = 4096;
constexpr std::size_t kMaxFileBytes = 16 * kMiB;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// The first of its kind in PEM text, or null.
template <class T>
Owned<T> parse_pem(const std::string& text, T* (*read)(BIO*, T**, pem_password_cb*, void*),
                   void (*free)(T*)) {
  const Owned<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree);
  const auto give_no_password = [](char*, int, int, void*) { return -1; };
  Owned<T> parsed(read(source.get(), nullptr, give_no_password, nullptr), free);
  ERR_clear_error();
  return parsed;
}

Owned<X509> first_certificate(const std::string& text, const std::string& path) {
  Owned<X509> certificate = parse_pem(text, PEM_read_bio_X509, X509_free);
  if (!certificate) reject("{} has no certificate in PEM format", quote(path));
  return certificate;
}

/// A value that is no path may be the secret itself.
std::string describe_path(const std::string& path) {
  return path.find("-----BEGIN") == std::string::npos ? quote(path)
                                                      : "PEM text that was given for a path";
}

}  // namespace

void check_token(std::string_view token) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (token.size() > kMaxTokenBytes || !std::ranges::all_of(token, is_visible))
    reject("a token has up to {} characters of ASCII, with no spaces or line ends", kMaxTokenBytes);
}

std::string read_credential(const std::string& path) {
  const std::string action = "read " + describe_path(path);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_with_errno(ErrorCode::kInvalidArgument, action);
  std::string text;
  std::array<char, 4 * kKiB> piece{};
  while (const ssize_t count = read(file.number(), piece.data(), piece.size())) {
    if (count < 0) fail_with_errno(ErrorCode::kInvalidArgument, action);
    text.append(piece.data(), count);
    if (text.size() > kMaxFileBytes)
      reject("cannot {}: it has over {}", action, format_bytes(kMaxFileBytes));
  }
  return text;
}

std::string read_certificates(const std::string& path) {
  std::string text = read_credential(path);
  first_certificate(text, path);
  return text;
}

Identity read_identity(const std::string& certificates_path, const std::string& key_path) {
  if (certificates_path.empty() || key_path.empty())
    reject("a certificate and its key go together, and only one was given");
  Identity identity{read_credential(certificates_path), read_credential(key_path)};
  const Owned<X509> certificate = first_certificate(identity.certificates, certificates_path);
  const Owned<EVP_PKEY> key = parse_pem(identity.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) reject("{} has no unencrypted private key in PEM format", quote(key_path));
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    reject("{} is not the key of the certificate in {}", quote(key_path), quote(certificates_path));
  }
  return identity;
}

}  // namespace tensorhold::wire
