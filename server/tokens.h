#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/immovable.h"
#include "server/permit.h"

namespace tensorhold {

/// Reads lines of "TOKEN read-only|read-write [PREFIX]". An error gives the number of its line, and
/// none of its text, since any word of a mistaken line may be a token.
std::vector<Permit> parse_tokens(std::string_view text);

/// The bearer tokens of a file. It keeps only their digests. Thread-safe.
class Tokens : Immovable {
 public:
  /// With no path, every caller may do anything.
  explicit Tokens(std::string path);

  bool are_required() const { return !path_.empty(); }

  /// Reads the file again, and returns how many it has. If that throws, the old ones stay.
  std::size_t reload();

  /// For the value of a call's `authorization`, which may be empty. Throws kUnauthenticated. Its
  /// time does not depend on how much of any token is right.
  std::shared_ptr<const Permit> authenticate(std::string_view authorization) const;

 private:
  const std::string path_;
  mutable std::mutex mutex_;
  std::shared_ptr<const std::vector<Permit>> permits_;
};

}  // namespace tensorhold
