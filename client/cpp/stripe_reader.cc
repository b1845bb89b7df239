#include "client/cpp/stripe_reader.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

/// The call for one stripe.
struct Call : Immovable {
  enum class Step : std::uint8_t { kAsking, kReading, kFinishing };

  Call(ByteRange range, const std::stop_token& stop)
      : unread(range), on_stop(stop, [this] { context.TryCancel(); }) {}

  /// Counted from the start of the data.
  ByteRange unread;
  Step step = Step::kAsking;
  grpc::ClientContext context;
  std::unique_ptr<RawStream> stream;
  grpc::ByteBuffer message;
  grpc::Status status;
  std::stop_callback<std::function<void()>> on_stop;
};

/// It has one step under way until it retires, and is that step's tag. So a thread that has started
/// a step must leave the lane alone.
struct Lane {
  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<Call> call;
};

class StripeReader : Immovable {
 public:
  StripeReader(const StripedRead& read, const WritableTape& data) : read_(read), data_(data) {}

  void run() {
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      lanes_[i].channel = read_.channels[i];
      start_next_stripe(lanes_[i]);
    }
    std::vector<std::jthread> helpers;
    attempt([&] {
      while (helpers.size() + 1 < lanes_.size()) helpers.emplace_back([this] { serve(); });
    });
    serve();
    helpers.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void serve() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) advance(*static_cast<Lane*>(tag), ok);
  }

  void advance(Lane& lane, bool ok) {
    Call& call = *lane.call;
    if (call.step == Call::Step::kFinishing) {
      attempt([&] { check_whole(call); });
      start_next_stripe(lane);
    } else if (!ok) {
      ask_for_status(lane);
    } else if (call.step == Call::Step::kAsking) {
      ask_for_message(lane);
    } else {
      take_message(lane);
    }
  }

  void start_next_stripe(Lane& lane) {
    const std::size_t offset = unclaimed_.fetch_add(read_.stripe_bytes);
    const bool is_wanted = offset < data_.size() && !has_failed_;
    if (is_wanted && attempt([&] { start_stripe(lane, offset); })) return;
    if (--busy_lanes_ == 0) queue_.Shutdown();
  }

  void start_stripe(Lane& lane, std::size_t offset) {
    const ByteRange range{offset, std::min(read_.stripe_bytes, data_.size() - offset)};
    v1::ReadStripeRequest request;
    *request.mutable_stripe() = read_.range;
    request.mutable_stripe()->set_offset(read_.range.offset() + range.offset);
    request.mutable_stripe()->set_size_bytes(range.size);
    lane.call = std::make_unique<Call>(range, stop_.get_token());
    Call& call = *lane.call;
    call.context.set_deadline(read_.deadline);
    call.stream = open_stream(lane.channel, "ReadStripe", call.context, queue_);
    call.stream->WriteLast(wire::serialize(request), {}, &lane);
  }

  static void ask_for_message(Lane& lane) {
    lane.call->step = Call::Step::kReading;
    lane.call->stream->Read(&lane.call->message, &lane);
  }

  static void ask_for_status(Lane& lane) {
    lane.call->step = Call::Step::kFinishing;
    lane.call->stream->Finish(&lane.call->status, &lane);
  }

  void take_message(Lane& lane) {
    using Parcel = wire::Parcel<v1::ReadStripeResponse>;
    ByteRange& unread = lane.call->unread;
    std::unique_ptr<Parcel> parcel;
    const bool is_sound = attempt([&] {
      parcel = std::make_unique<Parcel>(lane.call->message);
      if (parcel->data().size() > unread.size) {
        fail(ErrorCode::kInternal, "the server sent more data than the stripe has");
      }
    });
    if (!is_sound) return ask_for_status(lane);
    const std::size_t offset = unread.offset;
    unread = {offset + parcel->data().size(), unread.size - parcel->data().size()};
    ask_for_message(lane);  // Another thread may take it during this copy.
    data_.copy_from(offset, parcel->data());
  }

  void check_whole(const Call& call) const {
    check_status(call.status, stop_.get_token());
    if (call.unread.size > 0) {
      fail(ErrorCode::kInternal, "the server sent less data than the stripe has");
    }
  }

  /// Returns whether the work has succeeded, and otherwise fails the whole read.
  template <class Work>
  bool attempt(const Work& work) noexcept {
    try {
      work();
      return true;
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
      stop_.request_stop();
      return false;
    }
  }

  const StripedRead& read_;
  const WritableTape& data_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_stop_{read_.stop, [this] { stop_.request_stop(); }};
  grpc::CompletionQueue queue_;
  std::vector<Lane> lanes_{read_.channels.size()};
  std::atomic<std::size_t> busy_lanes_ = lanes_.size();
  /// The offset of the next stripe.
  std::atomic<std::size_t> unclaimed_ = 0;
  std::atomic<bool> has_failed_ = false;
  /// Only the first to fail writes it, and it is read once the helpers have ended.
  std::exception_ptr failure_;
};

}  // namespace

void read_stripes(const StripedRead& read, const WritableTape& data) {
  StripeReader(read, data).run();
}

}  // namespace tensorhold
