#include "client/cpp/striping.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/core/divide_up.h"

namespace tensorhold {
namespace {

/// A thread for each lane that has work. The first failure cancels the rest.
class Crew : Immovable {
 public:
  explicit Crew(Carrier& carrier) : carrier_(carrier), jobs_(carrier.lanes()) {}

  /// If the work was not finished, the futures then wait for it to notice.
  ~Crew() { carrier_.cancel(); }

  /// The lane must be idle.
  void start(std::size_t lane, std::function<void()> job) {
    jobs_.at(lane) = std::async(std::launch::async, [this, job = std::move(job)] { attempt(job); });
  }

  /// Waits until a lane is idle, and throws the first failure of any.
  void await(std::size_t lane) {
    if (jobs_.at(lane).valid()) jobs_.at(lane).get();
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

  void finish() {
    for (std::size_t lane = 0; lane < jobs_.size(); ++lane) await(lane);
    carrier_.finish();
  }

 private:
  void attempt(const std::function<void()>& job) {
    try {
      job();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      carrier_.cancel();
    }
  }

  Carrier& carrier_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::future<void>> jobs_;
};

ByteRange stripe_at(const Carrier& carrier, std::size_t index, std::size_t stripe_bytes) {
  const std::size_t offset = index * stripe_bytes;
  return {offset, std::min(stripe_bytes, carrier.size_bytes() - offset)};
}

/// Calls `move(lane, range)` for every stripe, on whichever lane is idle.
void share_out(Carrier& carrier, const std::function<void(std::size_t, ByteRange)>& move) {
  const std::size_t stripe_bytes = carrier.stripe_bytes();
  const std::size_t count = divide_up(carrier.size_bytes(), stripe_bytes);
  std::atomic<std::size_t> next = 0;
  Crew crew(carrier);
  for (std::size_t lane = 0; lane < std::min(carrier.lanes(), count); ++lane) {
    crew.start(lane, [&, lane] {
      for (std::size_t index = next++; index < count; index = next++) {
        move(lane, stripe_at(carrier, index, stripe_bytes));
      }
    });
  }
  crew.finish();
}

/// Reads ahead of its consumer, with the lanes in rotation.
class OrderedReader : Immovable {
 public:
  explicit OrderedReader(Carrier& carrier) : carrier_(carrier), crew_(carrier) {}

  void read(WritableBytes to) {
    while (!to.empty()) {
      if (unread_.empty()) take_next_stripe();
      const std::size_t size = std::min(to.size(), unread_.size());
      std::ranges::copy(unread_.first(size), to.begin());
      to = to.subspan(size);
      unread_ = unread_.subspan(size);
    }
  }

  /// Returns whether all the stripes have arrived.
  bool finish() {
    if (taken_ < count_) return false;
    crew_.finish();
    return true;
  }

 private:
  WritableBytes buffer_of(std::size_t index) {
    return carrier_.buffer(index % carrier_.lanes())
        .first(stripe_at(carrier_, index, Carrier::kBufferBytes).size);
  }

  void take_next_stripe() {
    for (; started_ < std::min(count_, taken_ + carrier_.lanes()); ++started_) {
      const std::size_t lane = started_ % carrier_.lanes();
      crew_.start(lane, [this, lane, index = started_, buffer = buffer_of(started_)] {
        carrier_.read(lane, index * Carrier::kBufferBytes, WritableTape(buffer));
      });
    }
    crew_.await(taken_ % carrier_.lanes());
    unread_ = buffer_of(taken_++);
  }

  Carrier& carrier_;
  const std::size_t count_ = divide_up(carrier_.size_bytes(), Carrier::kBufferBytes);
  std::size_t started_ = 0;
  std::size_t taken_ = 0;
  Bytes unread_;
  Crew crew_;
};

}  // namespace

void write_striped(Carrier& carrier, const ReadableTape& data) {
  share_out(carrier, [&](std::size_t lane, ByteRange range) {
    carrier.write(lane, range.offset, data.cut(range));
  });
}

void read_striped(Carrier& carrier, const WritableTape& data) {
  share_out(carrier, [&](std::size_t lane, ByteRange range) {
    carrier.read(lane, range.offset, data.cut(range));
  });
}

void write_striped(Carrier& carrier, const ByteSource& source) {
  Crew crew(carrier);
  for (std::size_t index = 0; index * Carrier::kBufferBytes < carrier.size_bytes(); ++index) {
    const std::size_t lane = index % carrier.lanes();
    const ByteRange range = stripe_at(carrier, index, Carrier::kBufferBytes);
    crew.await(lane);
    const WritableBytes buffer = carrier.buffer(lane).first(range.size);
    for (std::size_t at = 0; at < range.size; at += wire::kChunkBytes) {
      source(range.offset + at, buffer.subspan(at, std::min(wire::kChunkBytes, range.size - at)));
    }
    crew.start(lane, [&carrier, lane, range, buffer] {
      carrier.write(lane, range.offset, ReadableTape(buffer));
    });
  }
  crew.finish();
}

bool read_striped(Carrier& carrier, const std::function<void(const ByteReader&)>& consume) {
  OrderedReader reader(carrier);
  consume([&](WritableBytes to) { reader.read(to); });
  return reader.finish();
}

}  // namespace tensorhold
