// The calls that send one message, and then hold something for as long as their client stays.
#include <optional>
#include <utility>

#include "server/calls.h"

namespace tensorhold {
namespace {

template <class Message>
class HoldingCall : public ServerCall<grpc::ServerWriteReactor<Message>> {
 public:
  using ServerCall<grpc::ServerWriteReactor<Message>>::ServerCall;

  void OnWriteDone(bool ok) override {
    if (!ok) this->cancel();
    this->await_cancellation([this] {
      // Letting go may block; and a client that leaves is how these calls are meant to end.
      this->offload([this] {
        const bool is_stopping = this->backend().stopping.stop_requested();
        this->finish(is_stopping ? std::optional(server_stopping()) : std::nullopt);
      });
    });
  }

 protected:
  Message& message() { return message_; }

 private:
  Message message_;
  StopCallback on_stopping_{this->backend().stopping, [this] { this->cancel(); }};
};

class SessionCall final : public HoldingCall<v1::OpenSessionResponse> {
 public:
  explicit SessionCall(Backend& backend) : HoldingCall(backend, Method::kOpenSession) {}

  void open() {
    session_ = backend().engine.open_session();
    message().set_session(*session_);
    StartWrite(&message());
  }

 private:
  void release() override { session_.reset(); }

  Session session_;
};

class SharedMemoryCall final : public HoldingCall<v1::OpenSharedMemoryResponse> {
 public:
  explicit SharedMemoryCall(Backend& backend) : HoldingCall(backend, Method::kOpenSharedMemory) {}

  void open(const v1::OpenSharedMemoryRequest& request) {
    grant_ = backend().shared_memories.open(request.size_bytes(), request.if_spare());
    if (!grant_.ticket) return finish_with(message());
    message().set_ticket(*grant_.ticket);
    StartWrite(&message());
  }

 private:
  void release() override { std::exchange(grant_, {}); }

  SharedMemories::Grant grant_;
};

}  // namespace

grpc::ServerWriteReactor<v1::OpenSessionResponse>* start_session(Backend& backend) {
  auto* call = new SessionCall(backend);
  call->attempt([&] { call->open(); });
  return call;
}

grpc::ServerWriteReactor<v1::OpenSharedMemoryResponse>* start_shared_memory(
    Backend& backend, const v1::OpenSharedMemoryRequest& request) {
  auto* call = new SharedMemoryCall(backend);
  call->offload([call, &request] { call->open(request); });
  return call;
}

}  // namespace tensorhold
