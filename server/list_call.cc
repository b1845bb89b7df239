#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {
namespace {

class ListCall final : public ServerCall<grpc::ServerWriteReactor<v1::ListResponse>> {
 public:
  explicit ListCall(Backend& backend) : ServerCall(backend, Method::kList) {}

  void open(std::string prefix) {
    offload([this, prefix = std::move(prefix)] {
      arrays_ = backend().engine.list(prefix);
      unsent_ = arrays_;
      send_next();
    });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return finish(Error(ErrorCode::kCancelled, "the list was cancelled"));
    attempt([this] { send_next(); });
  }

 private:
  void send_next() {
    if (unsent_.empty()) return finish();
    const std::size_t count = std::min(unsent_.size(), wire::kArraysPerMessage);
    message_.clear_arrays();
    wire::encode_all(unsent_.first(count), message_.mutable_arrays());
    unsent_ = unsent_.subspan(count);
    StartWrite(&message_);
  }

  std::vector<ArrayInfo> arrays_;
  std::span<const ArrayInfo> unsent_;
  v1::ListResponse message_;
};

}  // namespace

grpc::ServerWriteReactor<v1::ListResponse>* start_list(Backend& backend,
                                                       const v1::ListRequest& request) {
  auto* call = new ListCall(backend);
  call->attempt([&] { call->open(request.prefix()); });
  return call;
}

}  // namespace tensorhold
