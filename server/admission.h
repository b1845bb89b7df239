#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/core/immovable.h"
#include "engine/core/quota.h"
#include "server/method.h"
#include "server/permit.h"
#include "server/tokens.h"

namespace tensorhold {

/// What a call has once it is let in. One that was refused has neither permit nor place.
struct Admission {
  Method method;
  /// Of the memory that messages and their descriptions take.
  Quota::Share bytes;
  /// Lasts until the call has been answered, while the others go as it finishes.
  Quota::Share presence;
  std::shared_ptr<const Permit> permit{};
  std::optional<Quota::Share> place{};

  /// Makes room for others, as the call finishes.
  void leave() {
    place.reset();
    bytes.shrink_to(0);
  }
};

/// Lets in the calls that have a token, while there is room for them. Calls that mostly wait have
/// room of their own, and so have stripes; so neither keeps out the work that it waits for.
/// Thread-safe.
class Gate : Immovable {
 public:
  struct Limits {
    /// And as many stripes.
    std::size_t calls;
    /// Waits, sessions, pipelines, clusters and holders of shared memory.
    std::size_t waits;
    std::size_t bytes;
  };

  Gate(const Tokens& tokens, Limits limits)
      : tokens_(tokens),
        calls_("calls in progress", limits.calls),
        stripes_("stripes in progress", limits.calls),
        waits_("waits and sessions", limits.waits),
        bytes_("bytes of requests in progress", limits.bytes),
        stripe_bytes_("bytes of requests for stripes", limits.bytes / 4) {}

  /// Throws kUnauthenticated or kResourceExhausted; or kUnavailable once it has closed.
  Admission admit(std::string_view authorization, Method method, std::size_t request_bytes);

  /// For a call that is only to be told why it was refused.
  Admission turn_away(Method method) {
    return {method, Quota::Share(bytes_), Quota::Share(present_)};
  }

  /// Refuses calls from now on, and waits for those that it has let in.
  void close(std::chrono::system_clock::time_point deadline);

  std::size_t calls_in_progress() const { return calls_.taken() + stripes_.taken(); }
  std::size_t waits() const { return waits_.taken(); }

 private:
  const Tokens& tokens_;
  Quota calls_;
  Quota stripes_;
  Quota waits_;
  Quota bytes_;
  Quota stripe_bytes_;
  Quota present_{"calls", std::numeric_limits<std::size_t>::max()};
  std::atomic<bool> is_closed_ = false;
};

}  // namespace tensorhold
