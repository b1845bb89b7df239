#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "server/sending_call.h"

namespace tensorhold {
namespace {

class GetCall final : public SendingCall<v1::GetResponse> {
 public:
  using SendingCall::SendingCall;

  void open() {
    const auto request = take_request<v1::GetRequest>();
    if (request.has_stripe_above_bytes()) stripe_above_ = request.stripe_above_bytes();
    after(backend().engine.download(wire::decode(request), cancellation()),
          [this](Download opened) {
            download_ = std::make_unique<Download>(std::move(opened));
            unlisted_ = download_->arrays();
            hold_bytes(weigh(unlisted_));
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
    v1::GetResponse message;
    const std::size_t count = std::min(unlisted_.size(), wire::kArraysPerMessage);
    wire::encode_all(unlisted_.first(count), message.mutable_arrays());
    unlisted_ = unlisted_.subspan(count);
    if (!unlisted_.empty()) return send(message);

    const std::shared_ptr<Cargo>& cargo = download_->cargo();
    if (cargo->size() <= stripe_above_) return send(message, std::make_unique<Stripe>(cargo));
    ticket_ = backend().transfers.issue(cargo, permit().holder);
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

void start_get(Opening opening) { start_call<GetCall>(std::move(opening)); }

}  // namespace tensorhold
