// The calls that move one stripe of a transfer that another call holds open.
#include <algorithm>
#include <deque>
#include <memory>

#include "engine/core/fail.h"
#include "server/reading_call.h"
#include "server/sending_call.h"

namespace tensorhold {
namespace {

/// A longer copy would keep a thread, and a GPU's copy engine, from small requests.
constexpr std::size_t kMaxCopyBytes = 8 * kMiB;

std::unique_ptr<Stripe> open_stripe(const Backend& backend, const v1::Stripe& stripe) {
  return std::make_unique<Stripe>(backend.transfers.at(stripe.ticket()),
                                  ByteRange{stripe.offset(), stripe.size_bytes()});
}

class WriteStripeCall final : public ReadingCall<RawReader> {
 public:
  WriteStripeCall(Backend& backend, grpc::ByteBuffer& response)
      : ReadingCall(backend, Method::kWriteStripe), response_(response) {}

 private:
  void take(grpc::ByteBuffer& message) override {
    read_ahead();
    parcel_ = std::make_unique<wire::Parcel<v1::WriteStripeRequest>>(message);
    if (parcel_->fields().has_stripe() == (stripe_ != nullptr)) {
      reject("the first message of a stripe, and no other, must describe it");
    }
    if (!stripe_) stripe_ = open_stripe(backend(), parcel_->fields().stripe());
    std::function<void()> rest = stripe_->begin_write(parcel_->data());
    if (!rest) return end_message();
    offload([this, rest = std::move(rest)] {
      rest();
      end_message();
    });
  }

  void end_message() {
    backend().metrics.record_transfer(Transfer::kUpload, parcel_->data().size());
    parcel_.reset();
    proceed();
  }

  void take_end() override {
    if (!stripe_) reject("the stripe has no messages");
    stripe_->finish();
    response_ = wire::serialize(v1::WriteStripeResponse());
    finish();
  }

  void release() override { stripe_.reset(); }

  grpc::ByteBuffer& response_;
  std::unique_ptr<wire::Parcel<v1::WriteStripeRequest>> parcel_;
  std::unique_ptr<Stripe> stripe_;
};

class ReadStripeCall final : public SendingCall<v1::ReadStripeResponse> {
 public:
  explicit ReadStripeCall(Backend& backend) : SendingCall(backend, Method::kReadStripe) {}

  void open(grpc::ByteBuffer bytes) {
    v1::ReadStripeRequest request;
    wire::parse(bytes, request);
    offload([this, request] { send({}, open_stripe(backend(), request.stripe())); });
  }
};

/// All its steps are on threads that may block, as letting go of shared memory requires.
class CopyStripeCall final : public ServerCall<grpc::ServerUnaryReactor> {
 public:
  explicit CopyStripeCall(Backend& backend) : ServerCall(backend, Method::kCopyStripe) {}

  void open(const v1::CopyStripeRequest& request) {
    const bool is_upload =
        backend().transfers.at(request.stripe().ticket())->direction() == Cargo::Direction::kUpload;
    kind_ = is_upload ? Transfer::kSharedUpload : Transfer::kSharedDownload;
    stripe_ = open_stripe(backend(), request.stripe());
    std::size_t size = 0;
    for (const v1::SharedRange& range : request.ranges()) {
      ranges_.emplace_back(backend().shared_memories.at(range.ticket()),
                           ByteRange{range.offset(), range.size_bytes()}, !is_upload);
      size += range.size_bytes();
    }
    if (size != stripe_->remaining()) {
      reject("the stripe has {} bytes, and its ranges have {}", stripe_->remaining(), size);
    }
    copy_more();
  }

 private:
  void copy_more() {
    if (cancellation().stop_requested()) fail(ErrorCode::kCancelled, "the stripe was cancelled");
    for (std::size_t allowed = kMaxCopyBytes; allowed > 0 && !ranges_.empty();) {
      const WritableBytes rest = ranges_.front().bytes().subspan(copied_);
      const std::size_t size = std::min(rest.size(), allowed);
      stripe_->copy(rest.first(size), ranges_.front().is_pinned());
      backend().metrics.record_transfer(kind_, size);
      allowed -= size;
      copied_ = size < rest.size() ? copied_ + size : 0;
      if (size == rest.size()) ranges_.pop_front();
    }
    if (!ranges_.empty()) return offload([this] { copy_more(); });
    stripe_->finish();
    finish();
  }

  void release() override {
    stripe_.reset();
    ranges_.clear();
  }

  Transfer kind_{};
  std::unique_ptr<Stripe> stripe_;
  std::deque<SharedRange> ranges_;
  /// Of the first range.
  std::size_t copied_ = 0;
};

}  // namespace

RawReader* start_write_stripe(Backend& backend, grpc::ByteBuffer& response) {
  auto* call = new WriteStripeCall(backend, response);
  call->proceed();
  return call;
}

RawWriter* start_read_stripe(Backend& backend, const grpc::ByteBuffer& request) {
  auto* call = new ReadStripeCall(backend);
  call->attempt([&] { call->open(request); });
  return call;
}

grpc::ServerUnaryReactor* start_copy_stripe(Backend& backend,
                                            const v1::CopyStripeRequest& request) {
  auto* call = new CopyStripeCall(backend);
  call->offload([call, &request] { call->open(request); });
  return call;
}

}  // namespace tensorhold
