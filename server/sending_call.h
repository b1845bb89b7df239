#pragma once

#include <algorithm>
#include <deque>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "proto/parcel.h"
#include "proto/wire.h"
#include "server/calls.h"
#include "server/stripes.h"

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
    if (!unsent_.empty()) return send_data();
    if (!stripe_) return finish();
    offload([this] {
      fetch();
      send_data();
    });
  }

  void send(const Message& message) { exchange().write(wire::serialize(message)); }

  /// Starts on the data. If there is little, it shares a message with `head`; and otherwise it has
  /// its own, which the client need not parse.
  void send(const Message& head, std::unique_ptr<Stripe> stripe) {
    stripe_ = std::move(stripe);
    const bool is_apart = stripe_->remaining() >= wire::kMinBytesToLend && head.ByteSizeLong() > 0;
    if (is_apart) return send(head);
    fetch();
    send_data(head);
  }

  void release() override {
    stripe_.reset();
    unsent_.clear();
  }

 private:
  void fetch() {
    std::ranges::move(stripe_->lend(bytes_to_stage(backend(), *stripe_)),
                      std::back_inserter(unsent_));
  }

  /// Takes one message's worth from what has been fetched.
  std::vector<Loan> take_chunk() {
    std::vector<Loan> chunk;
    for (std::size_t room = wire::kChunkBytes; room > 0 && !unsent_.empty();) {
      Loan& next = unsent_.front();
      const std::size_t size = std::min(next.bytes.size(), room);
      chunk.push_back({next.bytes.first(size), next.owner});
      room -= size;
      next.bytes = next.bytes.subspan(size);
      if (next.bytes.empty()) unsent_.pop_front();
    }
    return chunk;
  }

  void send_data(const Message& head = {}) {
    std::vector<Loan> chunk = take_chunk();
    std::size_t size = 0;
    for (const Loan& loan : chunk) size += loan.bytes.size();
    message_ = backend().lender.pack(head, std::exchange(chunk, {}));
    backend().engine.activity().record_bytes(DataPath::kGrpcGet, size);
    if (unsent_.empty() && stripe_->remaining() == 0) {
      stripe_->finish();
      release();
      // After a loan the status waits, so that the memory is back by the time the client has it.
      if (size < wire::kMinBytesToLend) return finish_with(message_);
    }
    exchange().write(message_);
  }

  /// Null before the data begins, and once all of it is on its way.
  std::unique_ptr<Stripe> stripe_;
  /// Fetched from the stripe, for the next messages.
  std::deque<Loan> unsent_;
  /// The data under way. It is kept here so that its loans have ended before the next step.
  grpc::ByteBuffer message_;
};

}  // namespace tensorhold
