#include "server/permit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/ledger.h"

namespace tensorhold {

void Permit::check_read(std::string_view name) const {
  if (name.starts_with(prefix)) return;
  fail(ErrorCode::kPermissionDenied, "the token is confined to {}, and {} is not in it",
       quote(prefix), quote(name));
}

void Permit::check(const Claims& claims) const {
  if (read_only && !claims.writes.names().empty()) {
    fail(ErrorCode::kPermissionDenied, "the token is read-only, and the call would write {}",
         quote(claims.writes.names().front()));
  }
  if (prefix.empty()) return;
  for (const std::string& name : claims.writes.names()) check_read(name);
  for (const std::string& name : claims.reads) check_read(name);
}

void Permit::check_unconfined_write() const {
  if (read_only || !prefix.empty())
    fail(ErrorCode::kPermissionDenied, "the call takes a read-write token that has no prefix");
}

std::string Permit::narrow(const std::string& wanted) const {
  if (prefix.starts_with(wanted)) return prefix;
  check_read(wanted);
  return wanted;
}

void Permit::confine(RequestId& id) const {
  if (prefix.empty() || id.text.empty()) return;
  Ledger::check(id);
  id.text = digest_of(prefix + '\n' + id.text);
}

std::string digest_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace tensorhold
