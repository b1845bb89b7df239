#include <utility>

#include "engine/core/fail.h"
#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {
namespace {

/// Within what a stock client accepts.
constexpr std::size_t kMaxReplyBytes = 3 * kMiB;

class WaitCall final : public ServerCall<grpc::ServerUnaryReactor> {
 public:
  WaitCall(Backend& backend, v1::WaitResponse& response)
      : ServerCall(backend, Method::kWait), response_(response) {}

  void wait(Expectation expectation) {
    backend().engine.wait(std::move(expectation), cancellation(),
                          [this](std::future<Arrival> arrival) {
                            if (backend().stopping.stop_requested())
                              return finish(server_stopping());
                            attempt([&] { respond(arrival.get()); });
                          });
  }

 private:
  void respond(const Arrival& arrival) {
    response_ = wire::encode(arrival);
    if (response_.ByteSizeLong() > kMaxReplyBytes) {
      fail(ErrorCode::kResourceExhausted,
           "{} have arrived, and their names take more than {}; list them instead",
           arrival.names.size(), format_bytes(kMaxReplyBytes));
    }
    finish();
  }

  v1::WaitResponse& response_;
  StopCallback on_stopping_{backend().stopping, [this] { cancel(); }};
};

}  // namespace

grpc::ServerUnaryReactor* start_wait(Backend& backend, const v1::WaitRequest& request,
                                     v1::WaitResponse& response) {
  auto* call = new WaitCall(backend, response);
  call->attempt([&] { call->wait(wire::decode(request)); });
  return call;
}

}  // namespace tensorhold
