#include "engine/runtime/link_check.h"

#include <algorithm>
#include <array>
#include <random>
#include <span>

#include "engine/core/byte_size.h"
#include "engine/ops/sum_formula.h"

namespace tensorhold {
namespace {

constexpr std::size_t kProbeBytes = 128 * kKiB;

/// One end of a link, which the host reaches without using the link.
class End {
 public:
  End(Device& device, MemoryPool& staging, std::size_t size)
      : size_(size),
        memory_(device.memory().allocate(size)),
        mirror_(staging.allocate(size)),
        stream_(device.create_stream()) {}

  std::byte* memory() const { return memory_.get(); }

  void run(const Command& command) {
    stream_->enqueue(command, nullptr);
    stream_->synchronize();
  }

  /// Fills the memory with noise, and returns what it wrote.
  std::span<const std::byte> scramble(std::minstd_rand& random) {
    std::generate_n(mirror_.get(), size_, [&] { return static_cast<std::byte>(random() >> 8U); });
    run(Copy{mirror_.get(), memory(), size_});
    return {mirror_.get(), size_};
  }

  bool holds(std::span<const std::byte> expected) {
    run(Copy{memory(), mirror_.get(), size_});
    return std::ranges::equal(std::span(mirror_.get(), size_), expected);
  }

 private:
  std::size_t size_;
  Block memory_;
  Block mirror_;
  std::unique_ptr<Stream> stream_;
};

/// The two ways in which a device uses a link. The mean of one array is that array.
std::array<Command, 2> transfers(const End& from, const End& to, std::size_t size) {
  const SumRule rule = average_formula(Dtype::kUint32, {1}).rule;
  return {
      WeightedSum{rule, size / size_of(rule.input), nullptr, {{from.memory(), 1}}, {to.memory()}},
      Copy{from.memory(), to.memory(), size}};
}

}  // namespace

LinkState check_link(Device& worker, Device& holder, MemoryPool& staging) {
  if (!worker.connect(holder)) return LinkState::kAbsent;

  const std::size_t size =
      std::min({kProbeBytes, worker.memory().limit(), holder.memory().limit()}) / 4 * 4;
  End near(worker, staging, size);
  End far(holder, staging, size);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): any noise will do.

  for (const auto& [from, to] : {std::pair(&far, &near), std::pair(&near, &far)}) {
    for (const Command& transfer : transfers(*from, *to, size)) {
      to->scramble(random);
      const std::span<const std::byte> sent = from->scramble(random);
      near.run(transfer);
      if (!to->holds(sent)) return LinkState::kFaulty;
    }
  }
  return LinkState::kWorking;
}

}  // namespace tensorhold
