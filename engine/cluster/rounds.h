// The data of a collective passes through buckets of memory, in rounds: small arrays share a round,
// and a large one takes several.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "engine/device/communicator.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {

/// One that only finishes the work of earlier ones has nothing but `unpack`.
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

/// Rounds, with their two buckets: while one is between the servers, the other is emptied and
/// filled. Building it moves nothing.
class Exchange {
 public:
  /// Throws kResourceExhausted if `device` has no room.
  Exchange(Machine& machine, DeviceId device, std::vector<Round> rounds);

  /// The communicator must be for that device.
  void run(Communicator& communicator, const Patience& patience) const;

 private:
  std::byte* bucket_of(std::size_t round) const { return buckets_.at(round % 2).get(); }

  /// Unpacks the round that had the bucket of round `next`, and packs that one, if there are such.
  void refill(std::size_t next) const;

  Machine* machine_;
  DeviceId device_;
  std::vector<Round> rounds_;
  std::array<Block, 2> buckets_;
};

}  // namespace tensorhold
