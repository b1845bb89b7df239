// The calls that send one message, and then hold something for as long as their client stays.
#include <optional>
#include <utility>

#include "server/calls.h"

namespace tensorhold {
namespace {

class HoldingCall : public ServerCall<RawWriter> {
 public:
  using ServerCall::ServerCall;

  void OnWriteDone(bool ok) override {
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
    message_ = wire::serialize(message);
    stays_open ? StartWrite(&message_) : finish_with(message_);
  }

 private:
  grpc::ByteBuffer message_;
  StopCallback on_stopping_{backend().stopping, [this] { cancel(); }};
};

class SessionCall final : public HoldingCall {
 public:
  using HoldingCall::HoldingCall;

  void open() {
    session_ = backend().engine.open_session();
    v1::OpenSessionResponse response;
    response.set_session(*session_);
    send(response);
  }

 private:
  void release() override { session_.reset(); }

  Session session_;
};

class SharedMemoryCall final : public HoldingCall {
 public:
  using HoldingCall::HoldingCall;

  void open() {
    offload([this, request = take_request<v1::OpenSharedMemoryRequest>()] {
      grant_ =
          backend().shared_memories.open(request.size_bytes(), request.if_spare(), permit().holder);
      v1::OpenSharedMemoryResponse response;
      if (grant_.ticket) response.set_ticket(*grant_.ticket);
      send(response, grant_.ticket != nullptr);
    });
  }

 private:
  void release() override { std::exchange(grant_, {}); }

  SharedMemories::Grant grant_;
};

}  // namespace

RawWriter* start_session(Opening opening) { return start_call<SessionCall>(std::move(opening)); }

RawWriter* start_shared_memory(Opening opening) {
  return start_call<SharedMemoryCall>(std::move(opening));
}

}  // namespace tensorhold
