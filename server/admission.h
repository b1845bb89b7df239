#pragma once

#include <grpcpp/server_context.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "engine/core/immovable.h"
#include "engine/core/quota.h"
#include "server/metrics.h"
#include "server/permit.h"
#include "server/tokens.h"

namespace tensorhold {

/// What a call has once it is let in. One that was refused has neither permit nor place.
struct Admission {
  Method method;
  /// Of the memory that messages and their descriptions take.
  Quota::Share bytes;
  std::shared_ptr<const Permit> permit{};
  std::optional<Quota::Share> place{};
};

/// Lets in the calls that have a token, while there is room for them. Calls that only wait have
/// room of their own, so that they cannot keep out the work that they wait for. Thread-safe.
class Gate : Immovable {
 public:
  struct Limits {
    std::size_t calls;
    /// Waits, sessions and holders of shared memory.
    std::size_t waits;
    std::size_t bytes;
  };

  Gate(const Tokens& tokens, Limits limits)
      : tokens_(tokens),
        calls_("calls in progress", limits.calls),
        waits_("waits and sessions", limits.waits),
        bytes_("bytes of requests in progress", limits.bytes) {}

  /// Throws kUnauthenticated or kResourceExhausted.
  Admission admit(const grpc::CallbackServerContext& context, Method method);

  /// For a call that is only to be told why it was refused.
  Admission turn_away(Method method) { return {method, Quota::Share(bytes_)}; }

 private:
  const Tokens& tokens_;
  Quota calls_;
  Quota waits_;
  Quota bytes_;
};

}  // namespace tensorhold
