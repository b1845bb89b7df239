#include "engine/cluster/rounds.h"

#include <algorithm>
#include <utility>

namespace tensorhold {

std::vector<Load> cut_into_loads(std::span<const std::size_t> counts, std::size_t capacity) {
  capacity = std::max<std::size_t>(capacity / kCutElements, 1) * kCutElements;
  std::vector<Load> loads;
  for (std::size_t array = 0; array < counts.size(); ++array) {
    for (std::size_t first = 0; first < counts[array];) {
      if (loads.empty() || loads.back().count == capacity) loads.emplace_back();
      Load& load = loads.back();
      const std::size_t count = std::min(counts[array] - first, capacity - load.count);
      load.parts.push_back({array, first, count, load.count});
      load.count += divide_up(count, kCutElements) * kCutElements;
      first += count;
    }
  }
  return loads;
}

Exchange::Exchange(Machine& machine, DeviceId device, std::vector<Round> rounds)
    : machine_(&machine), device_(device), rounds_(std::move(rounds)) {
  std::size_t size = 0;
  for (const Round& round : rounds_) size = std::max(size, round.size_bytes);
  bucket_ = machine.memory(device).allocate(size);
}

void Exchange::run(Communicator& communicator, const Patience& patience) const {
  Schedule schedule(*machine_);
  for (const Round& round : rounds_) {
    if (round.pack) round.pack(schedule, {device_, bucket_.get()});
    if (round.exchange) {
      schedule.run();
      round.exchange(communicator, bucket_.get(), patience);
      machine_->activity().record_bytes(DataPath::kCluster, round.size_bytes);
    }
    if (round.unpack) round.unpack(schedule, {device_, bucket_.get()});
  }
  schedule.run();
}

}  // namespace tensorhold
