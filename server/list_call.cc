#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {
namespace {

class ListCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    backend().engine.watchdog().check();
    offload([this, prefix = permit().narrow(take_request<v1::ListRequest>().prefix())] {
      arrays_ = backend().engine.list(prefix);
      hold_bytes(weigh(arrays_));
      unsent_ = arrays_;
      send_next();
    });
  }

  void on_written(bool ok) override {
    if (!ok) return finish(Error(ErrorCode::kCancelled, "the list was cancelled"));
    attempt([this] { send_next(); });
  }

 private:
  void send_next() {
    if (unsent_.empty()) return finish();
    const std::size_t count = std::min(unsent_.size(), wire::kArraysPerMessage);
    v1::ListResponse response;
    wire::encode_all(unsent_.first(count), response.mutable_arrays());
    unsent_ = unsent_.subspan(count);
    exchange().write(wire::serialize(response));
  }

  std::vector<ArrayInfo> arrays_;
  std::span<const ArrayInfo> unsent_;
};

}  // namespace

void start_list(Opening opening) { start_call<ListCall>(std::move(opening)); }

}  // namespace tensorhold
