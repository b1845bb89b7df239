#pragma once

#include <optional>

#include "server/calls.h"

namespace tensorhold {

/// A call that sends one message, and then holds something for as long as its client stays.
class HoldingCall : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void on_written(bool ok) override {
    if (!ok) cancel();
    await_cancellation([this] {
      // Letting go may block; and a client that leaves is how these calls are meant to end.
      offload([this] {
        const bool is_stopping = backend().stopping.stop_requested();
        finish(is_stopping ? std::optional(backend().stop_reason()) : std::nullopt);
      });
    });
  }

 protected:
  void send(const google::protobuf::MessageLite& message, bool stays_open = true) {
    stays_open ? exchange().write(wire::serialize(message)) : respond(message);
  }

 private:
  StopCallback on_stopping_{backend().stopping, [this] { cancel(); }};
};

}  // namespace tensorhold
