#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <mutex>
#include <optional>
#include <utility>

#include "server/call.h"
#include "server/stay.h"

namespace tensorhold {

/// A call that takes a stream of messages, one at a time. It holds two at most, so gRPC's flow
/// control holds back a client that is ahead.
///
/// Only one of the `take` methods is at work at a time. Each leads, on any thread, to `proceed` or
/// to the end of the call; and none may block, since it may run on a poller.
class ReadingCall : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() { proceed(); }

  /// Asks for the next message.
  void proceed() {
    if (!std::exchange(has_read_ahead_, false)) exchange().read(arriving_);
    update([this] { is_idle_ = true; });
  }

  void on_read(bool ok) override {
    update([&] { read_result_ = ok; });
  }

 protected:
  /// The message stays until `proceed`.
  virtual void take(grpc::ByteBuffer& message) = 0;

  /// gRPC ends the stream alike when the client closes it, when the client cancels, and at a
  /// message that is too large.
  virtual void take_end() = 0;

  virtual void take_interruption(const Error& error) { finish(error); }

  /// Lets the next message arrive while this one is worked on.
  void read_ahead() {
    has_read_ahead_ = true;
    exchange().read(arriving_);
  }

  /// Has the call take an error in place of its next message. Any thread may call it.
  void interrupt(Error error) {
    update([&] { interruption_ = std::move(error); });
  }

 private:
  template <class Change>
  void update(const Change& change) {
    std::unique_lock lock(mutex_);
    change();
    if (!is_idle_ || (!read_result_ && !interruption_)) return;
    is_idle_ = false;
    const bool has_message = std::exchange(read_result_, std::nullopt).value_or(false);
    auto take_next = [this, has_message, interruption = interruption_] {
      if (interruption) return take_interruption(*interruption);
      if (!has_message) return take_end();
      current_.Swap(&arriving_);
      take(current_);
    };
    lock.unlock();

    // A message that is there already is taken within the `proceed` of the one before.
    if (Stay::is_over()) return offload(std::move(take_next));
    const Stay stay;
    attempt(take_next);
  }

  grpc::ByteBuffer arriving_;
  grpc::ByteBuffer current_;
  bool has_read_ahead_ = false;

  std::mutex mutex_;
  bool is_idle_ = false;
  std::optional<bool> read_result_;
  std::optional<Error> interruption_;
};

}  // namespace tensorhold
