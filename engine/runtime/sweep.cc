#include "engine/runtime/sweep.h"

#include <algorithm>
#include <array>
#include <map>

namespace tensorhold {
namespace {

using StepId = Schedule::StepId;

/// One worker's share, cut into pieces that each pass through three stages: the holders of staged
/// sources fetch it into a slot, the worker computes it, and the holders of staged destinations
/// take delivery from the slot. With nothing staged, the share is a single piece.
class Pipeline {
 public:
  Pipeline(Schedule& schedule, const Sweep& sweep, const Share& share, std::size_t first_slot)
      : schedule_(schedule), sweep_(sweep), share_(share) {
    // A slot holds a piece of each staged source, and then one of the result.
    std::size_t width = 0;
    for (const Source& source : sweep.sources) {
      column_of_source_.push_back(width);
      if (is_staged(source)) width += source.element_size;
    }
    column_of_result_ = width;
    stages_result_ = std::ranges::any_of(sweep.destinations,
                                         [this](const Destination& to) { return is_staged(to); });
    if (stages_result_) width += sweep.destinations.front().element_size;

    const std::size_t elements = share.end - share.begin;
    if (elements == 0) return;
    const std::size_t slot_bytes = schedule.machine().options().staging_slot_bytes;
    piece_elements_ =
        width == 0 ? elements
                   : std::max<std::size_t>(slot_bytes / width / kCutElements, 1) * kCutElements;
    piece_count_ = divide_up(elements, piece_elements_);
    for (std::size_t i = 0; width > 0 && i < std::min(piece_count_, slots_.size()); ++i) {
      slots_.at(i).memory = schedule.staging_slot(first_slot + i, piece_elements_ * width);
    }
  }

  std::size_t piece_count() const { return piece_count_; }

  void fetch(std::size_t index) {
    if (index >= piece_count_) return;
    auto [first, count, slot] = piece(index);
    std::map<DeviceId, StepId> last_of_holder;
    for (std::size_t i = 0; i < sweep_.sources.size(); ++i) {
      const Source& source = sweep_.sources[i];
      if (!is_staged(source)) continue;
      const Copy copy{source.at(first), column(slot, column_of_source_[i]),
                      count * source.element_size};
      // The rest of a holder's copies follow its first on the same lane.
      const bool is_first = !last_of_holder.contains(source.device);
      last_of_holder[source.device] =
          schedule_.add({source.device, Role::kCopyOut}, copy,
                        is_first ? std::span(slot.computed) : std::span<StepId>());
    }
    for (const auto& [holder, step] : last_of_holder) slot.copied.push_back(step);
  }

  void compute(std::size_t index) {
    if (index >= piece_count_) return;
    auto [first, count, slot] = piece(index);
    std::vector<const std::byte*> sources;
    sources.reserve(sweep_.sources.size());
    for (std::size_t i = 0; i < sweep_.sources.size(); ++i) {
      const Source& source = sweep_.sources[i];
      sources.push_back(is_staged(source) ? column(slot, column_of_source_[i]) : source.at(first));
    }
    std::vector<std::byte*> destinations;
    for (const Destination& destination : sweep_.destinations) {
      if (!is_staged(destination)) destinations.push_back(destination.at(first));
    }
    if (stages_result_) destinations.push_back(column(slot, column_of_result_));

    slot.computed = {
        schedule_.add({share_.worker}, sweep_.command(count, sources, destinations), slot.copied)};
    slot.copied.clear();
  }

  void deliver(std::size_t index) {
    if (index >= piece_count_) return;
    auto [first, count, slot] = piece(index);
    for (const Destination& destination : sweep_.destinations) {
      if (!is_staged(destination)) continue;
      const Copy copy{column(slot, column_of_result_), destination.at(first),
                      count * destination.element_size};
      slot.copied.push_back(
          schedule_.add({destination.device, Role::kCopyIn}, copy, slot.computed));
    }
  }

 private:
  struct Slot {
    std::byte* memory = nullptr;
    /// The slot's latest kernel, if any, which the next copies to and from it wait for.
    std::vector<StepId> computed;
    /// The copies since then, which the next kernel waits for.
    std::vector<StepId> copied;
  };

  struct Piece {
    std::size_t first;
    std::size_t count;
    Slot& slot;
  };

  Piece piece(std::size_t index) {
    const std::size_t first = share_.begin + (index * piece_elements_);
    return {first, std::min(piece_elements_, share_.end - first), slots_.at(index % slots_.size())};
  }

  std::byte* column(const Slot& slot, std::size_t offset) const {
    return slot.memory + (offset * piece_elements_);
  }

  template <class Byte>
  bool is_staged(const Region<Byte>& region) const {
    return schedule_.machine().topology().path(share_.worker, region.device) == Path::kStaged;
  }

  Schedule& schedule_;
  const Sweep& sweep_;
  Share share_;
  std::vector<std::size_t> column_of_source_;
  std::size_t column_of_result_ = 0;
  bool stages_result_ = false;
  std::size_t piece_elements_ = 0;
  std::size_t piece_count_ = 0;
  std::array<Slot, 2> slots_;
};

template <class Byte>
void log_paths(const Topology& topology, const Share& share,
               const std::vector<Region<Byte>>& regions, RouteLog& log) {
  for (const Region<Byte>& region : regions) {
    log.add(share.worker, topology.path(share.worker, region.device),
            (share.end - share.begin) * region.element_size);
  }
}

}  // namespace

void schedule_sweep(Schedule& schedule, const Sweep& sweep, std::span<const Share> shares,
                    RouteLog& log) {
  schedule.barrier();
  std::vector<Pipeline> pipelines;
  pipelines.reserve(shares.size());
  std::size_t most_pieces = 0;
  for (const Share& share : shares) {
    log_paths(schedule.machine().topology(), share, sweep.sources, log);
    log_paths(schedule.machine().topology(), share, sweep.destinations, log);
    pipelines.emplace_back(schedule, sweep, share, 2 * pipelines.size());
    most_pieces = std::max(most_pieces, pipelines.back().piece_count());
  }

  // Lanes run in the order of issue, and the host's lanes block the thread that issues. So the
  // workers advance together, and each stage is issued one tick after the stage that it waits for.
  for (std::size_t tick = 0; tick < most_pieces + 2; ++tick) {
    for (Pipeline& pipeline : pipelines) pipeline.fetch(tick);
    if (tick >= 1) {
      for (Pipeline& pipeline : pipelines) pipeline.compute(tick - 1);
    }
    if (tick >= 2) {
      for (Pipeline& pipeline : pipelines) pipeline.deliver(tick - 2);
    }
  }
}

void schedule_copy(Schedule& schedule, Source from, Destination to, std::size_t size_bytes,
                   RouteLog& log) {
  const Sweep sweep{{from}, {to}, [](std::size_t count, auto sources, auto destinations) {
                      return Copy{sources.front(), destinations.front(), count};
                    }};
  const Share whole{to.device, 0, size_bytes};
  schedule_sweep(schedule, sweep, std::span(&whole, 1), log);
}

}  // namespace tensorhold
