#include "engine/runtime/schedule.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/core/fail.h"
#include "engine/runtime/batching.h"

namespace tensorhold {

void Schedule::reserve_scratch(Lane lane, const Command& command) {
  const std::size_t size = machine_.device(lane.device).prepare(command);
  if (size == 0) return;
  Block& scratch = scratch_[lane];
  if (scratch && scratch.get_deleter().size >= size) return;
  if (issued_ > 0) blocks_.push_back(std::move(scratch));
  scratch = nullptr;
  scratch = machine_.memory(lane.device).allocate(size);
}

Schedule::StepId Schedule::add(Lane lane, Command command, std::span<const StepId> after) {
  reserve_scratch(lane, command);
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
    mailbox_ = {blocks_.emplace_back(machine_.staging().allocate(capacity)).get(), capacity};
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
    blocks_.push_back(machine_.staging().allocate(size));
    slots_[slot] = {blocks_.back().get(), size};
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

void Schedule::check_can_start() const {
  if (!can_start()) fail(ErrorCode::kInternal, "a plan would overwrite an array too early");
}

void Schedule::start() {
  check_can_start();
  barrier();
  // It is too late to mark a point in a stream once other work has followed it.
  for (const StepId tail : frontier_) steps_[tail].is_awaited = true;
  get_ready();
  issue();
}

void Schedule::run() {
  get_ready();
  try {
    issue();
    // The devices are busy now, so this costs no time.
    steps_.clear();
    for (const auto& [lane, stream] : streams_) stream->synchronize();
  } catch (...) {
    for (const auto& buffer : overwritten_) buffer->damaged = true;
    throw;
  }
  issued_ = 0;
  tails_.clear();
  frontier_.clear();
  events_.clear();
}

void Schedule::run_so_far() {
  check_can_start();
  run();
}

/// Does all that may fail without harm.
void Schedule::get_ready() {
  const auto can_batch = [](const Step& step) {
    if (step.lane.role != Role::kCompute || !step.command) return false;
    // The host has no launches to save, but its threads share the sums of a batch.
    return step.lane.device == kHostId ? std::holds_alternative<WeightedSum>(*step.command)
                                       : is_batchable(*step.command);
  };
  for (std::size_t first = issued_, end = first; first < steps_.size(); first = end) {
    const Lane lane = steps_[first].lane;
    if (StreamPool::Lease& stream = streams_[lane]; !stream) {
      stream = machine_.lease_stream(lane.device);
      stream->limit_to(cores_);
    }
    // No other lane can tell the steps of such a run apart.
    for (++end; end < steps_.size() && steps_[end].lane == lane && steps_[end].after.empty();
         ++end) {
      if (steps_[end - 1].is_awaited || !can_batch(steps_[end - 1]) || !can_batch(steps_[end]))
        break;
    }
    if (end - first > 1) batch(std::span(steps_).subspan(first, end - first));
  }
}

void Schedule::batch(std::span<Step> steps) {
  std::vector<Command> commands;
  commands.reserve(steps.size());
  for (Step& step : steps) {
    if (auto command = std::exchange(step.command, std::nullopt))
      commands.push_back(std::move(*command));
  }
  auto step = steps.begin();
  for (Command& command : batch_in_order(std::move(commands))) {
    reserve_scratch(step->lane, command);
    step++->command = std::move(command);
  }
}

void Schedule::issue() {
  for (; issued_ < steps_.size(); ++issued_) {
    const Step& step = steps_[issued_];
    Stream& stream = *streams_.at(step.lane);
    for (const StepId earlier : step.after) stream.wait(*events_.at(earlier));
    if (step.command) {
      const auto scratch = scratch_.find(step.lane);
      stream.enqueue(*step.command, scratch == scratch_.end() ? nullptr : scratch->second.get());
    }
    if (step.is_awaited) events_.emplace(issued_, stream.record());
  }
}

}  // namespace tensorhold
