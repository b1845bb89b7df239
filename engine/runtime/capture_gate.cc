#include "engine/runtime/capture_gate.h"

namespace tensorhold {

void CaptureGate::Leave::operator()(CaptureGate* gate) const noexcept {
  const std::scoped_lock lock(gate->mutex_);
  if (--gate->passes_ == 0 && gate->phase_ == Phase::kCapturing) gate->changed_.notify_all();
}

CaptureGate::Entry CaptureGate::enter() {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kCapturing) return {nullptr, true};
  ++passes_;
  return {Pass(this), phase_ == Phase::kSaving};
}

CaptureGate::Pass CaptureGate::enter_after_snapshot(const std::stop_token& stop) {
  constexpr std::size_t kMaxWaiting = 8;
  Pass pass;
  std::unique_lock lock(mutex_);
  if (waiting_ == kMaxWaiting) return nullptr;
  ++waiting_;
  bool has_ended = changed_.wait(lock, stop, [this] { return phase_ != Phase::kCapturing; });
  if (has_ended) {
    // With the pass taken first, the next snapshot cannot get ahead.
    ++passes_;
    pass.reset(this);
    has_ended = changed_.wait(lock, stop, [this] { return phase_ != Phase::kSaving; });
  }
  --waiting_;
  return has_ended ? std::move(pass) : nullptr;
}

std::shared_ptr<void> CaptureGate::close() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return phase_ == Phase::kIdle; });
    phase_ = Phase::kCapturing;
    changed_.wait(lock, [this] { return passes_ == 0; });
  }
  return {this, [](CaptureGate* gate) { gate->set(Phase::kIdle); }};
}

void CaptureGate::reopen() { set(Phase::kSaving); }

void CaptureGate::set(Phase phase) noexcept {
  const std::scoped_lock lock(mutex_);
  phase_ = phase;
  changed_.notify_all();
}

}  // namespace tensorhold
