#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/core/request.h"
#include "engine/runtime/name_locks.h"

namespace tensorhold {

/// What a caller may do. By default, anything. Its checks throw kPermissionDenied, and look at
/// names alone; so a refusal tells nothing of what is stored.
struct Permit {
  /// Tells the holders of different tokens apart, and does not give the token away.
  std::string holder{};
  bool read_only = false;
  /// The group that all its names must lie in, or empty.
  std::string prefix{};

  void check_read(std::string_view name) const;
  void check(const Claims& claims) const;

  /// For what concerns the whole server.
  void check_unconfined_write() const;

  /// What to list for a caller who asks for the names that start with `wanted`.
  std::string narrow(const std::string& wanted) const;

  /// Gives each prefix request ids of its own, so that none can get the reply to another's write.
  void confine(RequestId& id) const;
};

/// SHA-256, in hexadecimal.
std::string digest_of(std::string_view text);

}  // namespace tensorhold
