#pragma once

#include <cstddef>
#include <string>

#include "engine/cluster/membership.h"
#include "engine/core/worker_pool.h"
#include "engine/cpu/gloo.h"
#include "server/tickets.h"

namespace tensorhold {

/// What a server needs to be in clusters.
struct Clusters : Immovable {
  static constexpr std::size_t kMaxOpen = 32;

  explicit Clusters(const std::string& interface) : open_mesh(cpu::open_gloo(interface)) {}

  MeshOpener open_mesh;
  Tickets<Membership> memberships{"cluster", kMaxOpen};
  /// One for each, so that no cluster waits for a thread that another's peers hold up.
  WorkerPool threads{kMaxOpen};
};

}  // namespace tensorhold
