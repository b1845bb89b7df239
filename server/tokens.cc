#include "server/tokens.h"

#include <openssl/crypto.h>
#include <strings.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/credentials.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMinTokenBytes = 16;
constexpr std::string_view kBlanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

/// Takes the text before any of `ends` off the front, and that end too.
std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = take_until(line, kBlanks);
  line = trimmed(line);
  return word;
}

bool names_group(std::string_view text) try {
  check_group_name(text);
  return true;
} catch (const Error&) {
  return false;
}

Permit parse_line(std::string_view line) {
  const std::string_view token = take_word(line);
  const std::string_view access = take_word(line);
  if (access != "read-only" && access != "read-write")
    reject("it is not TOKEN read-only|read-write [PREFIX]");
  wire::check_token(token);
  if (token.size() < kMinTokenBytes)
    reject("a token has at least {} characters; `openssl rand -hex 24` makes one", kMinTokenBytes);
  // A prefix may have spaces, and so would take in a comment.
  if (!line.empty() &&
      (!names_group(line) || line.starts_with('#') || line.find(" #") != std::string_view::npos))
    reject("a prefix is the name of a group, and so ends in '/'; a comment needs its own line");
  return {digest_of(token), access == "read-only", std::string(line)};
}

}  // namespace

std::vector<Permit> parse_tokens(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find('\0') != std::string_view::npos) reject("it is not UTF-8 text");
  std::vector<Permit> permits;
  std::set<std::string> holders;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = take_until(text, "\n");
    if (line.ends_with('\r')) line.remove_suffix(1);
    line = trimmed(line);
    if (line.empty() || line.starts_with('#')) continue;
    try {
      permits.push_back(parse_line(line));
      if (!holders.insert(permits.back().holder).second) reject("an earlier line has its token");
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", number));
    }
  }
  return permits;
}

Tokens::Tokens(std::string path)
    : path_(std::move(path)), permits_(std::make_shared<std::vector<Permit>>(1)) {
  // Later, an empty file is how to revoke the last one.
  if (!path_.empty() && reload() == 0) reject("the token file {} has no tokens", quote(path_));
}

std::size_t Tokens::reload() {
  if (path_.empty()) fail(ErrorCode::kFailedPrecondition, "the server has no --token-file");
  const std::string text = wire::read_credential(path_);
  try {
    const auto permits = std::make_shared<const std::vector<Permit>>(parse_tokens(text));
    const std::scoped_lock lock(mutex_);
    permits_ = permits;
    return permits->size();
  } catch (const Error& error) {
    throw error.within("the token file " + quote(path_));
  }
}

std::shared_ptr<const Permit> Tokens::authenticate(std::string_view authorization) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const std::vector<Permit>> permits = permits_;
  lock.unlock();
  if (path_.empty()) return {permits, &permits->front()};

  if (strcasecmp(std::string(take_word(authorization)).c_str(), "Bearer") != 0)
    fail(ErrorCode::kUnauthenticated, "the server needs a bearer token, and the call has none");
  const std::string digest = digest_of(authorization);
  const Permit* found = nullptr;
  for (const Permit& permit : *permits) {
    if (CRYPTO_memcmp(permit.holder.data(), digest.data(), digest.size()) == 0) found = &permit;
  }
  if (found == nullptr) fail(ErrorCode::kUnauthenticated, "the server does not know the token");
  return {std::move(permits), found};
}

}  // namespace tensorhold
