#pragma once

#include <memory>
#include <thread>

#include "engine/core/immovable.h"

namespace tensorhold {

/// A thread that now and then lets gRPC answer the pings of servers, on all connections of the
/// process. Sessions, shared memory and idle pipelines are calls that nobody waits on. Left alone,
/// gRPC 1.51 sees to one socket every 5 seconds, and a server hangs up on a client that is late.
class Pulse : Immovable {
 public:
  /// The process has one, for as long as anyone holds it.
  static std::shared_ptr<Pulse> share();

  Pulse();

 private:
  std::jthread thread_;
};

}  // namespace tensorhold
