// The calls that move one stripe of a transfer that another call holds open.
#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "engine/core/fail.h"
#include "server/reading_call.h"
#include "server/sending_call.h"

namespace tensorhold {
namespace {

/// A longer copy would keep a thread from other stripes, and a GPU's copy engine from small
/// requests.
constexpr std::size_t kMaxCopyBytes = 8 * kMiB;

std::shared_ptr<Cargo> cargo_of(const auto& call, const v1::Stripe& stripe) {
  return call.backend().transfers.at(stripe.ticket(), call.permit().holder);
}

std::unique_ptr<Stripe> open_stripe(const auto& call, const v1::Stripe& stripe) {
  return std::make_unique<Stripe>(cargo_of(call, stripe),
                                  ByteRange{stripe.offset(), stripe.size_bytes()});
}

/// While the device takes one message from staging memory, the next is copied there.
class WriteStripeCall final : public ReadingCall {
 public:
  explicit WriteStripeCall(Opening opening) : ReadingCall(std::move(opening)) {
    exchange().expect_bulk();
  }

 private:
  void take(grpc::ByteBuffer& message) override {
    read_ahead();
    try {
      open_parcel(message);
      rest_ = stripe_->try_write(parcel_->data());
    } catch (const std::exception& exception) {
      return take_interruption(to_error(exception));
    }
    after(delivery_, [this] {
      if (!rest_) return offload([this] { write_slowly(); });
      if (*rest_) delivery_.start(movers(), std::exchange(*rest_, nullptr));
      end_message();
    });
  }

  void open_parcel(grpc::ByteBuffer& message) {
    weigh(message, *v1::WriteStripeRequest::descriptor());  // It is not held for long.
    parcel_ = std::make_unique<wire::Parcel<v1::WriteStripeRequest>>(message);
    if (parcel_->fields().has_stripe() == (stripe_ != nullptr)) {
      reject("the first message of a stripe, and no other, must describe it");
    }
    if (!stripe_) stripe_ = open_stripe(*this, parcel_->fields().stripe());
  }

  void write_slowly() {
    stripe_->write(parcel_->data());
    end_message();
  }

  void end_message() {
    const std::size_t size = std::exchange(parcel_, nullptr)->data().size();
    backend().engine.activity().record_bytes(DataPath::kNetworkPut, size);
    proceed();
  }

  void take_end() override {
    after(delivery_, [this] {
      if (!stripe_) reject("the stripe has no messages");
      stripe_->finish();
      respond(v1::WriteStripeResponse());
    });
  }

  void take_interruption(const Error& error) override {
    after(delivery_, [this, error] { finish(error); });
  }

  void release() override {
    rest_.reset();
    stripe_.reset();
  }

  std::unique_ptr<wire::Parcel<v1::WriteStripeRequest>> parcel_;
  std::unique_ptr<Stripe> stripe_;
  std::optional<Stripe::Delivery> rest_;
  SideJob delivery_;
};

class ReadStripeCall final : public SendingCall<v1::ReadStripeResponse> {
 public:
  using SendingCall::SendingCall;

  void open() {
    exchange().expect_bulk();
    offload([this, request = take_request<v1::ReadStripeRequest>()] {
      send({}, open_stripe(*this, request.stripe()));
    });
  }
};

/// All its steps are on threads that may block, as letting go of shared memory requires.
class CopyStripeCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    offload([this] { start(take_request<v1::CopyStripeRequest>()); });
  }

 private:
  void start(const v1::CopyStripeRequest& request) {
    const bool is_upload =
        cargo_of(*this, request.stripe())->direction() == Cargo::Direction::kUpload;
    path_ = is_upload ? DataPath::kSharedPut : DataPath::kSharedGet;
    stripe_ = open_stripe(*this, request.stripe());
    std::size_t size = 0;
    for (const v1::SharedRange& range : request.ranges()) {
      ranges_.emplace_back(backend().shared_memories.at(range.ticket(), permit().holder),
                           ByteRange{range.offset(), range.size_bytes()}, !is_upload);
      size += range.size_bytes();
    }
    if (size != stripe_->remaining()) {
      reject("the stripe has {} bytes, and its ranges have {}", stripe_->remaining(), size);
    }
    copy_more();
  }

  void copy_more() {
    if (cancellation().stop_requested()) fail(ErrorCode::kCancelled, "the stripe was cancelled");
    for (std::size_t allowed = kMaxCopyBytes; allowed > 0 && !ranges_.empty();) {
      const WritableBytes rest = ranges_.front().bytes().subspan(copied_);
      const std::size_t size = std::min(rest.size(), allowed);
      stripe_->copy(rest.first(size), ranges_.front().is_pinned());
      backend().engine.activity().record_bytes(path_, size);
      allowed -= size;
      copied_ = size < rest.size() ? copied_ + size : 0;
      if (size == rest.size()) ranges_.pop_front();
    }
    if (!ranges_.empty()) return offload([this] { copy_more(); });
    stripe_->finish();
    respond(v1::CopyStripeResponse());
  }

  void release() override {
    stripe_.reset();
    ranges_.clear();
  }

  DataPath path_{};
  std::unique_ptr<Stripe> stripe_;
  std::deque<SharedRange> ranges_;
  /// Of the first range.
  std::size_t copied_ = 0;
};

}  // namespace

void start_write_stripe(Opening opening) { start_call<WriteStripeCall>(std::move(opening)); }

void start_read_stripe(Opening opening) { start_call<ReadStripeCall>(std::move(opening)); }

void start_copy_stripe(Opening opening) { start_call<CopyStripeCall>(std::move(opening)); }

}  // namespace tensorhold
