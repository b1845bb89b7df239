#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "proto/parcel.h"
#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {

/// A call that sends a stripe, one message at a time, in memory that it lends to gRPC.
template <class Message>
class SendingCall : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void on_written(bool ok) override {
    message_.Clear();
    if (!ok) return finish(Error(ErrorCode::kCancelled, "the download was cancelled"));
    attempt([this] { take_next_step(); });
  }

 protected:
  /// Follows each message that has been sent.
  virtual void take_next_step() {
    if (!stripe_) return finish();
    offload([this] { send_data(); });
  }

  void send(const Message& message) { exchange().write(wire::serialize(message)); }

  /// Starts on the data. If there is little, it shares a message with `head`; and otherwise it has
  /// its own, which the client need not parse.
  void send(const Message& head, std::unique_ptr<Stripe> stripe) {
    stripe_ = std::move(stripe);
    const bool is_apart = stripe_->remaining() >= wire::kMinBytesToLend && head.ByteSizeLong() > 0;
    is_apart ? send(head) : send_data(head);
  }

  void release() override { stripe_.reset(); }

 private:
  void send_data(const Message& head = {}) {
    const std::size_t size = std::min(stripe_->remaining(), wire::kChunkBytes);
    message_ = backend().lender.pack(head, stripe_->lend(size));
    backend().engine.activity().record_bytes(DataPath::kNetworkGet, size);
    if (stripe_->remaining() == 0) {
      stripe_->finish();
      release();
      // After a loan the status waits, so that the memory is back by the time the client has it.
      if (size < wire::kMinBytesToLend) return finish_with(message_);
    }
    exchange().write(message_);
  }

  /// Null before the data begins, and once all of it has been read.
  std::unique_ptr<Stripe> stripe_;
  /// The data under way. It is kept here so that its loans have ended before the next step.
  grpc::ByteBuffer message_;
};

}  // namespace tensorhold
