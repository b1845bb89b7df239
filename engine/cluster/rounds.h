// The data of a collective passes through one bucket of memory, in rounds: small arrays share a
// round, and a large one takes several.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "engine/device/communicator.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {

/// Any of its steps may be missing.
struct Round {
  /// What it takes of the bucket.
  std::size_t size_bytes = 0;
  /// The bucket's device does the work of these two.
  std::function<void(Schedule&, Destination bucket)> pack{};
  std::function<void(Communicator&, std::byte* bucket, const Patience&)> exchange{};
  std::function<void(Schedule&, Source bucket)> unpack{};
};

/// What every server must cut its rounds by.
struct Cutting {
  Seat seat;
  std::size_t bucket_bytes;
};

/// The elements of some arrays that share a round.
struct Load {
  struct Part {
    std::size_t array;
    std::size_t first;
    std::size_t count;
    /// Where it starts in the load. Like `first`, it keeps any dtype aligned.
    std::size_t place;
  };

  std::vector<Part> parts;
  /// Gaps included, and never 0. It keeps what follows aligned too.
  std::size_t count = 0;
};

/// Cuts arrays of so many elements into loads of about `capacity` at most.
std::vector<Load> cut_into_loads(std::span<const std::size_t> counts, std::size_t capacity);

/// Rounds, with their bucket. Building it moves nothing.
class Exchange {
 public:
  /// Throws kResourceExhausted if `device` has no room.
  Exchange(Machine& machine, DeviceId device, std::vector<Round> rounds);

  /// The communicator must be for that device.
  void run(Communicator& communicator, const Patience& patience) const;

 private:
  Machine* machine_;
  DeviceId device_;
  std::vector<Round> rounds_;
  Block bucket_;
};

}  // namespace tensorhold
