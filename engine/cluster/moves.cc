#include "engine/cluster/moves.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "engine/ops/layout.h"
#include "engine/runtime/placement.h"

namespace tensorhold {
namespace {

/// The arrays that one server sends.
struct Consignment {
  std::vector<std::size_t> sizes{};
  /// Where this server wants them, if it does.
  std::vector<Destination> destinations{};
  std::vector<Load> loads{};

  std::size_t size_of_load(std::size_t round) const {
    return round < loads.size() ? loads[round].count : 0;
  }

  std::span<const Load::Part> parts_of_load(std::size_t round) const {
    if (round >= loads.size()) return {};
    return loads[round].parts;
  }
};

/// In each round, the bucket has the next load of every sender, end to end.
struct Shipment {
  std::vector<Consignment> senders;
  /// This server's place among them, if it is one; and its arrays.
  std::size_t own = 0;
  std::vector<Source> sources{};
  /// Set if there is one sender, to its rank.
  std::optional<std::size_t> root{};

  std::vector<std::size_t> sizes_in(std::size_t round) const {
    std::vector<std::size_t> sizes;
    sizes.reserve(senders.size());
    for (const Consignment& sender : senders) sizes.push_back(sender.size_of_load(round));
    return sizes;
  }

  void pack(std::size_t round, Schedule& schedule, Destination bucket) const {
    if (sources.empty()) return;
    for (std::size_t i = 0; i < own; ++i) bucket.data += senders[i].size_of_load(round);
    RouteLog unreported;
    for (const auto& [array, first, count, place] : senders[own].parts_of_load(round)) {
      schedule_copy(schedule, {sources[array].device, sources[array].at(first)},
                    {bucket.device, bucket.at(place)}, count, unreported);
    }
  }

  void exchange(std::size_t round, Communicator& library, std::byte* bucket,
                const Patience& patience) const {
    const std::vector<std::size_t> sizes = sizes_in(round);
    root ? library.broadcast(bucket, sizes.front(), *root, patience)
         : library.all_gather(bucket, sizes, patience);
  }

  void unpack(std::size_t round, Schedule& schedule, Source bucket) const {
    RouteLog unreported;
    for (const Consignment& sender : senders) {
      if (sender.destinations.empty()) continue;
      for (const auto& [array, first, count, place] : sender.parts_of_load(round)) {
        const Destination& to = sender.destinations[array];
        schedule_copy(schedule, {bucket.device, bucket.at(place)}, {to.device, to.at(first)}, count,
                      unreported);
      }
      bucket.data += sender.size_of_load(round);
    }
  }
};

std::vector<Round> rounds_of(Shipment shipment, std::size_t bucket_bytes) {
  std::size_t count = 0;
  for (Consignment& sender : shipment.senders) {
    sender.loads = cut_into_loads(sender.sizes, bucket_bytes / shipment.senders.size());
    count = std::max(count, sender.loads.size());
  }
  const auto shared = std::make_shared<const Shipment>(std::move(shipment));
  std::vector<Round> rounds;
  for (std::size_t round = 0; round < count; ++round) {
    const std::vector<std::size_t> sizes = shared->sizes_in(round);
    rounds.push_back({std::reduce(sizes.begin(), sizes.end()),
                      std::bind_front(&Shipment::pack, shared, round),
                      std::bind_front(&Shipment::exchange, shared, round),
                      std::bind_front(&Shipment::unpack, shared, round)});
  }
  return rounds;
}

}  // namespace

std::vector<Round> plan_broadcast(Cutting cutting, std::size_t source,
                                  std::span<const DeviceArray> inputs,
                                  std::span<const DeviceArray> results) {
  Shipment shipment{.senders = {{}}, .root = source};
  Consignment& sender = shipment.senders.front();
  for (const DeviceArray& array : inputs.empty() ? results : inputs)
    sender.sizes.push_back(array.type.size_bytes());
  for (const DeviceArray& input : inputs)
    shipment.sources.push_back({input.device(), input.data()});
  for (const DeviceArray& result : results)
    sender.destinations.push_back({result.device(), result.data()});
  return rounds_of(std::move(shipment), cutting.bucket_bytes);
}

std::vector<Round> plan_concat(const Machine& machine, Cutting cutting,
                               std::span<const Joint> joints) {
  Shipment shipment{std::vector<Consignment>(cutting.seat.count), cutting.seat.rank};
  std::vector<Round> joins;
  for (const auto& [input, result, axis, extents] : joints) {
    if (result.type.size_bytes() == 0) continue;
    const Layout layout = Layout::dense(result.type.shape());
    const std::size_t rows = layout.count_between(0, axis);
    const std::size_t slice_bytes =
        layout.count_between(axis + 1, layout.rank()) * size_of(result.type.dtype());
    const DeviceArray gathered =
        rows == 1 ? result : allocate(machine, result.type, Placement::on(result.device()));

    shipment.sources.push_back({input.device(), input.data()});
    Join join{Join::Direction::kToWhole, rows, result.data(), {}};
    std::byte* next = gathered.data();
    for (std::size_t rank = 0; rank < extents.size(); ++rank) {
      const std::size_t row_bytes = extents[rank] * slice_bytes;
      shipment.senders[rank].sizes.push_back(rows * row_bytes);
      shipment.senders[rank].destinations.push_back({gathered.device(), next});
      if (row_bytes > 0) join.parts.push_back({next, row_bytes});
      next += rows * row_bytes;
    }
    if (rows == 1) continue;
    joins.push_back({.unpack = [gathered, join](Schedule& schedule, Source /*bucket*/) {
      schedule.append(gathered.device(), join);
    }});
  }
  std::vector<Round> rounds = rounds_of(std::move(shipment), cutting.bucket_bytes);
  std::ranges::move(joins, std::back_inserter(rounds));
  return rounds;
}

}  // namespace tensorhold
