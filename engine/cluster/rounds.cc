#include "engine/cluster/rounds.h"

#include <algorithm>
#include <future>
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
  std::array<std::size_t, 2> sizes{};
  for (std::size_t i = 0; i < rounds_.size(); ++i)
    sizes.at(i % 2) = std::max(sizes.at(i % 2), rounds_[i].size_bytes);
  for (std::size_t i = 0; i < 2; ++i) buckets_.at(i) = machine.memory(device).allocate(sizes.at(i));
}

void Exchange::refill(std::size_t next) const {
  // A team would go on spinning after each bucket, on the cores that the library's threads need.
  Schedule schedule(*machine_, Cores::kOne);
  if (next >= 2) rounds_[next - 2].unpack(schedule, {device_, bucket_of(next)});
  if (next < rounds_.size() && rounds_[next].pack)
    rounds_[next].pack(schedule, {device_, bucket_of(next)});
  schedule.run();
}

void Exchange::run(Communicator& communicator, const Patience& patience) const {
  if (rounds_.empty()) return;
  refill(0);
  for (std::size_t i = 0; i < rounds_.size(); ++i) {
    const Round& round = rounds_[i];
    const auto how =
        round.exchange && rounds_.size() > 1 ? std::launch::async : std::launch::deferred;
    std::future<void> other_bucket = std::async(how, &Exchange::refill, this, i + 1);
    if (round.exchange) round.exchange(communicator, bucket_of(i), patience);
    machine_->activity().record_bytes(DataPath::kCluster, round.size_bytes);
    other_bucket.get();
  }
  refill(rounds_.size() + 1);
}

}  // namespace tensorhold
