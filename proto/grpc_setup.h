#pragma once

#include <grpc/grpc.h>

#include <mutex>

namespace tensorhold::wire {

/// Keeps gRPC running until the process ends. It would otherwise shut down with its last channel or
/// server, and after a large write that can wait 10 seconds for a thread of its own.
inline void keep_grpc_running() {
  static std::once_flag once;
  std::call_once(once, grpc_init);
}

}  // namespace tensorhold::wire
