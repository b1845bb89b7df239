#include "engine/runtime/batching.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <type_traits>
#include <utility>

#include "engine/device/footprint.h"

namespace tensorhold {
namespace {

/// Fewer commands launch sooner one by one than with a table.
constexpr std::size_t kMinBatchSize = 4;

/// How many of the latest batches a command tries to join.
constexpr std::size_t kMaxOpenBatches = 32;

/// From here on, the best way to run an elementwise command or a copy is worth a launch of its own.
constexpr std::size_t kMaxBatchedElements = std::size_t{1} << 24U;

bool can_share(const WeightedSum& a, const WeightedSum& b) {
  return a.rule.accumulator == b.rule.accumulator;
}

bool can_share(const TrimmedMean& a, const TrimmedMean& b) {
  return a.inputs.size() == b.inputs.size() &&
         (size_of(a.rule.input) == 8) == (size_of(b.rule.input) == 8);
}

bool can_share(const Elementwise& a, const Elementwise& b) {
  return a.loop.strides == b.loop.strides && a.program == b.program;
}

bool can_share(const Reduce& a, const Reduce& b) {
  return a.rule.kind == b.rule.kind && is_float(a.rule.output) == is_float(b.rule.output) &&
         (size_of(a.rule.input) == 8) == (size_of(b.rule.input) == 8);
}

template <class Kind>
bool can_share([[maybe_unused]] const Kind& a, [[maybe_unused]] const Kind& b) {
  if constexpr (requires { a.dtype; }) return a.dtype == b.dtype;
  return true;
}

template <class Kind>
concept Batchable = std::is_constructible_v<Command, Batch<Kind>>;

template <class Kind>
concept BatchOfCommands = requires(Kind batch) { batch.commands; };

bool is_plain(const Elementwise& command) {
  if (command.loop.rank() != 1 ||
      std::cmp_greater_equal(command.loop.extents.front(), kMaxBatchedElements))
    return false;
  for (std::size_t i = 0; i < command.arrays.size(); ++i) {
    const auto address = reinterpret_cast<std::uintptr_t>(command.arrays[i]);
    const std::int64_t stride = command.loop.strides[i];
    if (address == 0 || (stride != 0 && (stride != 1 || address % kVectorAlignment != 0))) {
      return false;
    }
  }
  return true;
}

/// Sorts commands into waves, each of which depends on the waves before it alone.
class Waves {
 public:
  /// The first wave in which a command can run, after those given so far.
  std::size_t place(const Command& command) {
    const std::vector<Access> accesses = footprint_of(command);
    std::size_t wave = 0;
    for (const auto& [data, size, is_write] : accesses) {
      const Use& use = use_of(data, size);
      wave = std::max(wave, is_write ? use.first_to_write : use.first_to_read);
    }
    for (const auto& [data, size, is_write] : accesses) {
      Use& use = use_of(data, size);
      use.first_to_write = std::max(use.first_to_write, wave + 1);
      if (is_write) use.first_to_read = wave + 1;
    }
    return wave;
  }

 private:
  /// A range of memory, and the first waves that may touch it next.
  struct Use {
    std::uintptr_t end;
    std::size_t first_to_read = 0;
    std::size_t first_to_write = 0;
  };

  /// Ranges that overlap become one.
  Use& use_of(const void* data, std::size_t size) {
    auto begin = reinterpret_cast<std::uintptr_t>(data);
    Use merged{begin + size};
    auto next = uses_.upper_bound(begin);
    if (next != uses_.begin() && std::prev(next)->second.end > begin) {
      if ((--next)->second.end >= merged.end) return next->second;
      begin = next->first;
    }
    for (; next != uses_.end() && next->first < merged.end; next = uses_.erase(next)) {
      const Use& use = next->second;
      merged = {std::max(merged.end, use.end), std::max(merged.first_to_read, use.first_to_read),
                std::max(merged.first_to_write, use.first_to_write)};
    }
    return uses_.emplace_hint(next, begin, merged)->second;
  }

  /// By their first addresses.
  absl::btree_map<std::uintptr_t, Use> uses_;
};

}  // namespace

bool is_batchable(const Command& command) {
  if (const auto* elementwise = std::get_if<Elementwise>(&command)) return is_plain(*elementwise);
  if (const auto* copy = std::get_if<Copy>(&command)) return copy->size_bytes < kMaxBatchedElements;
  return std::visit([]<class Kind>(const Kind&) { return Batchable<Kind>; }, command);
}

void Batcher::add(Command command) {
  const auto join = [this]<class Kind>(Kind& joining) {
    if constexpr (Batchable<Kind>) {
      for (std::size_t age = 1; age <= std::min(batches_.size(), kMaxOpenBatches); ++age) {
        auto* batch = std::get_if<Batch<Kind>>(&batches_[batches_.size() - age]);
        if (batch != nullptr && can_share(batch->commands.front(), joining)) {
          return batch->commands.push_back(std::move(joining));
        }
      }
      Batch<Kind> batch;
      batch.commands.push_back(std::move(joining));
      batches_.emplace_back(std::move(batch));
    }
  };
  std::visit(join, command);
}

void Batcher::move_to(std::vector<Command>& commands) {
  const auto append = [&]<class Kind>(Kind& batch) {
    if constexpr (BatchOfCommands<Kind>) {
      if (batch.commands.size() < kMinBatchSize) {
        for (auto& command : batch.commands) commands.emplace_back(std::move(command));
      } else {
        commands.emplace_back(std::move(batch));
      }
    }
  };
  for (Command& batch : batches_) std::visit(append, batch);
  batches_.clear();
}

std::vector<Command> batch_in_order(std::vector<Command> commands) {
  if (commands.size() < kMinBatchSize) return commands;
  Waves waves;
  std::vector<Batcher> batchers;
  for (Command& command : commands) {
    const std::size_t wave = waves.place(command);
    batchers.resize(std::max(batchers.size(), wave + 1));
    batchers[wave].add(std::move(command));
  }
  commands.clear();
  for (Batcher& batcher : batchers) batcher.move_to(commands);
  return commands;
}

}  // namespace tensorhold
