#include <utility>

#include "engine/core/fail.h"
#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {
namespace {

/// Within what a stock client accepts.
constexpr std::size_t kMaxReplyBytes = 3 * kMiB;

class WaitCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    Expectation expectation = wire::decode(take_request<v1::WaitRequest>());
    permit().check_read(expectation.name);
    hold_bytes(0);  // Their number is bounded, and they must not keep out the writes.
    backend().engine.wait(std::move(expectation), cancellation(),
                          [this](std::future<Arrival> arrival) {
                            if (backend().stopping.stop_requested())
                              return finish(backend().stop_reason());
                            attempt([&] { announce(arrival.get()); });
                          });
  }

 private:
  void announce(const Arrival& arrival) {
    const v1::WaitResponse response = wire::encode(arrival);
    if (response.ByteSizeLong() > kMaxReplyBytes) {
      fail(ErrorCode::kResourceExhausted,
           "{} have arrived, and their names take more than {}; list them instead",
           arrival.names.size(), format_bytes(kMaxReplyBytes));
    }
    respond(response);
  }

  StopCallback on_stopping_{backend().stopping, [this] { cancel(); }};
};

}  // namespace

void start_wait(Opening opening) { start_call<WaitCall>(std::move(opening)); }

}  // namespace tensorhold
