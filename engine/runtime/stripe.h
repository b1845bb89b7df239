// The data of an upload or a download, and the stripes in which it moves.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/runtime/array_tape.h"
#include "engine/runtime/coverage.h"
#include "engine/runtime/intake.h"

namespace tensorhold {

/// The arrays of a transfer, and which of their bytes have moved. Thread-safe.
class Cargo : Immovable {
 public:
  enum class Direction : std::uint8_t { kUpload, kDownload };

  Cargo(Direction direction, ArrayTape tape, Intake::Pass pass = nullptr);
  ~Cargo() { end_.request_stop(); }

  Direction direction() const { return direction_; }
  const ArrayTape& tape() const { return tape_; }
  std::size_t size() const { return tape_.size(); }

  Clock::time_point start() const { return start_; }

  /// Signals that the last stripe has finished.
  std::stop_token completion() const { return completion_.get_token(); }

  /// Signals that an upload has stalled in its turn, and should give up.
  std::stop_token eviction() const;

  /// Refuses a cargo of which any byte has not moved.
  void check_complete() const;

 private:
  friend class Stripe;

  Direction direction_;
  /// Before the tape, so that the turn ends when the memory is back.
  Intake::Pass pass_;
  ArrayTape tape_;
  Coverage coverage_;
  std::stop_source completion_;
  std::stop_source end_;
  const Clock::time_point start_ = Clock::now();
  std::atomic<bool> is_counted_ = false;
};

/// A range of a cargo that moves from its start to its end, for one thread at a time. It counts
/// only once it finishes. Between calls it holds no stream, no staging memory and not even the
/// cargo, so one that stalls holds up nothing; its calls throw kFailedPrecondition if the cargo has
/// gone.
class Stripe : Immovable {
 public:
  /// Refuses a range that lies outside the cargo, or that overlaps another stripe.
  Stripe(const std::shared_ptr<Cargo>& cargo, ByteRange range);

  /// All of it.
  explicit Stripe(const std::shared_ptr<Cargo>& cargo) : Stripe(cargo, {0, cargo->size()}) {}

  ~Stripe();

  Cargo::Direction direction() const { return direction_; }
  std::size_t remaining() const { return range_.size - moved_; }

  /// Signals that the cargo has gone.
  const std::stop_token& transfer_end() const { return transfer_end_; }

  // Each of these moves the next bytes, and waits for the devices.
  void write(const ReadableTape& bytes);
  void read(WritableBytes bytes);
  std::vector<Loan> lend(std::size_t size);
  /// Moves up to `size`, and returns how many. See ArrayTape.
  std::size_t fill(std::size_t size, const ArrayTape::Source& source);
  /// Writes for an upload, and reads for a download. See ArrayTape for pinned memory.
  void copy(WritableBytes memory, bool is_pinned);

  /// Takes staged bytes to their device, and waits for that. It may run beside the stripe's later
  /// writes, and must have succeeded before the stripe finishes or goes.
  using Delivery = std::function<void()>;

  /// A `write` that is done with the bytes when it returns, and never waits. It leaves a delivery,
  /// which is null if they have arrived already; or it does nothing, if it would have to wait.
  std::optional<Delivery> try_write(const ReadableTape& bytes);

  /// Refuses a stripe with bytes remaining.
  void finish();

 private:
  /// Calls `move(tape, offset)`, and counts the bytes if it returns.
  template <class Move>
  void advance(Cargo::Direction direction, std::size_t size, const Move& move);

  void check_move(const Cargo& cargo, Cargo::Direction direction, std::size_t size) const;
  void count_move(const Cargo& cargo, std::size_t size);

  std::weak_ptr<Cargo> cargo_;
  std::stop_token transfer_end_;
  Cargo::Direction direction_;
  ByteRange range_;
  /// What errors call it.
  std::string_view noun_;
  std::size_t moved_ = 0;
};

}  // namespace tensorhold
