// The seam between a cluster and the libraries that move its data: Gloo and NCCL.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/core/dtype.h"
#include "engine/core/error.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// How long to wait for other servers.
struct Patience {
  std::chrono::steady_clock::time_point deadline;
  std::stop_token stop{};

  /// Throws once it has run out.
  void check() const {
    if (stop.stop_requested()) throw Error(ErrorCode::kCancelled, "the call was cancelled");
    if (std::chrono::steady_clock::now() >= deadline)
      throw Error(ErrorCode::kDeadlineExceeded, "timed out waiting for the cluster");
  }
};

/// A server's place among those of a cluster.
struct Seat {
  std::size_t rank;
  std::size_t count;
};

/// Collectives on the memory of one device. Every server makes the same calls in the same order,
/// from one thread at a time. A call works in place, and is done with the memory when it ends.
/// After one has thrown, nothing is left but to destroy the communicator, which needs no peer.
class Communicator : Immovable {
 public:
  virtual ~Communicator() = default;

  /// Gives every server the same sums, of kFloat32, kFloat64 or kUint64.
  virtual void all_reduce(std::byte* data, std::size_t count, Dtype dtype,
                          const Patience& patience) = 0;

  /// `data` has a run of bytes for each server, end to end, of which each gives its own.
  virtual void all_gather(std::byte* data, std::span<const std::size_t> sizes,
                          const Patience& patience) = 0;

  virtual void broadcast(std::byte* data, std::size_t size, std::size_t source,
                         const Patience& patience) = 0;
};

/// A communicator for host memory, whose servers a client introduces to each other.
class Mesh : public Communicator {
 public:
  /// Where each other server is to reach this one. Its own is empty.
  virtual std::vector<std::string> endpoints() const = 0;

  /// Takes the endpoint that each other server has for this one. It comes before any collective.
  virtual void connect(std::span<const std::string> endpoints, const Patience& patience) = 0;
};

/// Thread-safe.
using MeshOpener = std::function<std::unique_ptr<Mesh>(Seat)>;

/// The library that joins a GPU to those of other servers. Thread-safe; it throws kUnavailable if
/// it is not installed.
class Fabric : Immovable {
 public:
  virtual ~Fabric() = default;

  /// Gets ready to join. The result of the first server is the invitation for all.
  virtual std::string prepare(Seat seat) = 0;

  virtual std::unique_ptr<Communicator> join(Seat seat, const std::string& invitation,
                                             const Patience& patience) = 0;
};

}  // namespace tensorhold
