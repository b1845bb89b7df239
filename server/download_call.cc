#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "server/sending_call.h"

namespace tensorhold {
namespace {

class DownloadCall final : public SendingCall<v1::DownloadResponse> {
 public:
  explicit DownloadCall(Backend& backend) : SendingCall(backend, Method::kDownload) {}

  void open(grpc::ByteBuffer bytes) {
    v1::DownloadRequest request;
    wire::parse(bytes, request);
    if (request.has_stripe_above_bytes()) stripe_above_ = request.stripe_above_bytes();
    after(backend().engine.download(wire::decode(request)), [this](Download opened) {
      download_ = std::make_unique<Download>(std::move(opened));
      unlisted_ = download_->arrays();
      list_more();
    });
  }

 private:
  void take_next_step() override {
    if (!unlisted_.empty()) return offload([this] { list_more(); });
    if (!ticket_) return SendingCall::take_next_step();
    on_completion_.emplace(download_->cargo()->completion(), [this] { cancel(); });
    // Either way the client has what it wants: all the data, or only the list.
    await_cancellation([this] { finish(); });
  }

  void list_more() {
    v1::DownloadResponse message;
    const std::size_t count = std::min(unlisted_.size(), wire::kArraysPerMessage);
    wire::encode_all(unlisted_.first(count), message.mutable_arrays());
    unlisted_ = unlisted_.subspan(count);
    if (!unlisted_.empty()) return send(message);

    const std::shared_ptr<Cargo>& cargo = download_->cargo();
    if (cargo->size() <= stripe_above_) return send(message, std::make_unique<Stripe>(cargo));
    ticket_ = backend().transfers.issue(cargo);
    message.set_ticket(*ticket_);
    send(message);
  }

  void release() override {
    SendingCall::release();
    ticket_.reset();
    download_.reset();
  }

  std::size_t stripe_above_ = std::numeric_limits<std::size_t>::max();
  std::unique_ptr<Download> download_;
  std::span<const ArrayInfo> unlisted_;
  Tickets<Cargo>::Ticket ticket_;
  std::optional<StopCallback> on_completion_;
};

}  // namespace

RawWriter* start_download(Backend& backend, const grpc::ByteBuffer& request) {
  auto* call = new DownloadCall(backend);
  call->attempt([&] { call->open(request); });
  return call;
}

}  // namespace tensorhold
