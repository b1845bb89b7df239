// gRPC's calls that move one stripe of a transfer that another call holds open.
#include <memory>
#include <optional>
#include <utility>

#include "engine/core/fail.h"
#include "server/reading_call.h"
#include "server/sending_call.h"
#include "server/stripes.h"

namespace tensorhold {
namespace {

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
    if (!stripe_) stripe_ = open_stripe(backend(), permit(), parcel_->fields().stripe());
  }

  void write_slowly() {
    stripe_->write(parcel_->data());
    end_message();
  }

  void end_message() {
    const std::size_t size = std::exchange(parcel_, nullptr)->data().size();
    backend().engine.activity().record_bytes(DataPath::kGrpcPut, size);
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
      send({}, open_stripe(backend(), permit(), request.stripe()));
    });
  }
};

/// All its steps are on threads that may block, as letting go of shared memory requires.
class CopyStripeCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    offload([this] {
      copy_ =
          std::make_unique<SharedCopy>(backend(), permit(), take_request<v1::CopyStripeRequest>());
      copy_more();
    });
  }

 private:
  void copy_more() {
    if (copy_->take_turn(cancellation())) return respond(v1::CopyStripeResponse());
    offload([this] { copy_more(); });
  }

  void release() override { copy_.reset(); }

  std::unique_ptr<SharedCopy> copy_;
};

}  // namespace

void start_write_stripe(Opening opening) { start_call<WriteStripeCall>(std::move(opening)); }

void start_read_stripe(Opening opening) { start_call<ReadStripeCall>(std::move(opening)); }

void start_copy_stripe(Opening opening) { start_call<CopyStripeCall>(std::move(opening)); }

}  // namespace tensorhold
