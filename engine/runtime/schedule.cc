#include "engine/runtime/schedule.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {

Schedule::StepId Schedule::add(Lane lane, Command command, std::span<const StepId> after) {
  if (const std::size_t size = machine_.device(lane.device).prepare(command); size > 0) {
    Block& scratch = scratch_[lane];
    if (!scratch || scratch.get_deleter().size < size) {
      scratch.reset();
      scratch = machine_.memory(lane.device).allocate(size);
    }
  }
  Step step{lane, std::move(command), {}};
  const auto wait_for = [&](std::span<const StepId> earlier_steps) {
    for (const StepId earlier : earlier_steps) {
      if (steps_[earlier].lane == lane) continue;
      steps_[earlier].is_awaited = true;
      step.after.push_back(earlier);
    }
  };
  if (!tails_.contains(lane)) wait_for(frontier_);
  wait_for(after);

  steps_.push_back(std::move(step));
  return tails_[lane] = steps_.size() - 1;
}

void Schedule::barrier() {
  if (tails_.empty()) return;
  frontier_.clear();
  for (const auto& [lane, tail] : tails_) frontier_.push_back(tail);
  tails_.clear();
}

void Schedule::append(DeviceId worker, Command command) {
  barrier();
  add({worker}, std::move(command));
}

const std::byte* Schedule::read_back(DeviceId device, const std::byte* data, std::size_t size) {
  if (device == kHostId) return data;
  const std::size_t taken = std::bit_ceil(std::max(size, sizeof(std::max_align_t)));
  if (mailbox_.size() < taken) {
    const std::size_t capacity = std::max(taken, 4 * kKiB);
    mailbox_ = {staging_.emplace_back(machine_.staging().allocate(capacity)).get(), capacity};
  }
  std::byte* copy = std::exchange(mailbox_, mailbox_.subspan(taken)).data();
  append(device, Copy{data, copy, size});
  return copy;
}

std::byte* Schedule::staging_slot(std::size_t slot, std::size_t size) {
  if (slot >= slots_.size()) slots_.resize(slot + 1);
  if (slots_[slot].size < size) {
    // Slots of one size are the ones that the pool has cached.
    size = std::max(size, machine_.options().staging_slot_bytes);
    staging_.push_back(machine_.staging().allocate(size));
    slots_[slot] = {staging_.back().get(), size};
  }
  return slots_[slot].data;
}

void Schedule::retain(std::shared_ptr<Buffer> buffer) { retained_.push_back(std::move(buffer)); }

void Schedule::overwrite(std::shared_ptr<Buffer> buffer) {
  overwritten_.push_back(std::move(buffer));
}

bool Schedule::endangers_other_devices() const {
  if (overwritten_.empty()) return false;
  const DeviceId first = overwritten_.front()->device;
  const bool is_on_one_device = std::ranges::all_of(
      overwritten_, [&](const auto& buffer) { return buffer->device == first; });
  return std::ranges::any_of(steps_, [&](const Step& step) {
    return step.lane.device != kHostId && (step.lane.device != first || !is_on_one_device);
  });
}

void Schedule::run() {
  std::map<Lane, StreamPool::Lease> streams;
  for (const Step& step : steps_) {
    StreamPool::Lease& stream = streams[step.lane];
    if (!stream) stream = machine_.lease_stream(step.lane.device);
  }
  try {
    issue(streams);
    for (const auto& [lane, stream] : streams) stream->synchronize();
  } catch (...) {
    for (const auto& buffer : overwritten_) buffer->damaged = true;
    throw;
  }
}

void Schedule::run_so_far() {
  if (!overwritten_.empty())
    fail(ErrorCode::kInternal, "a plan would overwrite an array too early");
  run();
  steps_.clear();
  tails_.clear();
  frontier_.clear();
}

void Schedule::issue(const std::map<Lane, StreamPool::Lease>& streams) const {
  std::map<StepId, std::unique_ptr<Event>> events;
  for (StepId id = 0; id < steps_.size(); ++id) {
    const Step& step = steps_[id];
    Stream& stream = *streams.at(step.lane);
    for (const StepId earlier : step.after) stream.wait(*events.at(earlier));
    const auto scratch = scratch_.find(step.lane);
    stream.enqueue(step.command, scratch == scratch_.end() ? nullptr : scratch->second.get());
    if (step.is_awaited) events.emplace(id, stream.record());
  }
}

}  // namespace tensorhold
