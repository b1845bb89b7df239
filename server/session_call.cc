#include <functional>
#include <optional>
#include <stop_token>

#include "server/calls.h"

namespace tensorhold {
namespace {

class SessionCall final : public ServerCall<grpc::ServerWriteReactor<v1::OpenSessionResponse>> {
 public:
  explicit SessionCall(Backend& backend) : ServerCall(backend, Method::kOpenSession) {}

  void open() {
    session_ = backend().engine.open_session();
    message_.set_session(*session_);
    StartWrite(&message_);
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return finish();
    on_cancel_.emplace(cancellation(), [this] {
      // A client that leaves is how a session is meant to end.
      finish(backend().stopping.stop_requested() ? std::optional(server_stopping()) : std::nullopt);
    });
  }

 private:
  using Callback = std::stop_callback<std::function<void()>>;

  void release() override { session_.reset(); }

  Session session_;
  v1::OpenSessionResponse message_;
  std::optional<Callback> on_cancel_;
  Callback on_stopping_{backend().stopping, [this] { cancel(); }};
};

}  // namespace

grpc::ServerWriteReactor<v1::OpenSessionResponse>* start_session(Backend& backend) {
  auto* call = new SessionCall(backend);
  call->attempt([&] { call->open(); });
  return call;
}

}  // namespace tensorhold
