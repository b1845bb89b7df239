#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>

#include "engine/core/immovable.h"

namespace tensorhold {

/// Keeps a snapshot from capturing an array while a request writes over it. Thread-safe.
class CaptureGate : Immovable {
 public:
  struct Leave {
    void operator()(CaptureGate* gate) const noexcept;
  };

  /// While one is held, no capture is taken; so its holder may overwrite what nobody else holds.
  using Pass = std::unique_ptr<CaptureGate, Leave>;

  struct Entry {
    /// Null while a capture waits or is being taken, which holds up nobody.
    Pass pass;
    /// Whether a snapshot is under way, and so may hold arrays.
    bool meets_snapshot;
  };

  Entry enter();

  /// Waits for the end of the snapshot that is under way. The caller must have no pass. Null after
  /// a stop; and at once if several wait already, since each holds a thread that others need.
  Pass enter_after_snapshot(const std::stop_token& stop);

  /// Begins a snapshot, which lasts while the result is held, once any other has ended and no pass
  /// is held. None is given out until `reopen`.
  std::shared_ptr<void> close();
  void reopen();

 private:
  enum class Phase : std::uint8_t { kIdle, kCapturing, kSaving };

  void set(Phase phase) noexcept;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Phase phase_ = Phase::kIdle;
  std::size_t passes_ = 0;
  std::size_t waiting_ = 0;
};

}  // namespace tensorhold
