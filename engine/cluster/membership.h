#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/cluster/council.h"
#include "engine/core/immovable.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/runtime/engine.h"

namespace tensorhold {

/// What one server says of a collective. The contract's RunCollectiveResponse documents each field.
struct CollectiveResult {
  Version version = 0;
  std::string library{};
  std::string fallback{};
};

/// A server's part in one cluster. Its calls block, and one that overlaps another is refused. After
/// any failure but a Refusal it has ended, and the servers must form a new cluster.
class Membership : Immovable {
 public:
  /// `servers` are what errors call the members, by rank.
  Membership(Engine& engine, const MeshOpener& open_mesh, std::vector<std::string> servers,
             std::size_t rank);

  /// See Mesh.
  const std::vector<std::string>& endpoints() const { return endpoints_; }
  void connect(std::span<const std::string> endpoints, const Patience& patience);

  /// Every server must run the same op. If it throws, nothing that is stored here has changed.
  CollectiveResult run(const Op& op, const Patience& patience);

  /// Cancels the call in progress, and any later ones. Thread-safe, and never blocks.
  void leave() const { std::stop_source(left_).request_stop(); }

 private:
  /// Runs one call.
  void convene(const Patience& patience, const std::function<void(const Council&)>& call);

  void find_order(const Council& council);
  bool choose_nccl(const Council& council, DeviceId home);

  Engine& engine_;
  const std::vector<std::string> servers_;
  const std::size_t rank_;
  std::stop_source left_;

  std::mutex calling_;
  /// Null once it has ended.
  std::unique_ptr<Mesh> mesh_;
  std::vector<std::string> endpoints_;
  bool has_connected_ = false;
  /// See take_turn. Empty until the servers have found that they fit.
  std::vector<std::size_t> order_;
  /// It is made on first use, for the GPU that the arrays are on then; or else there is a reason.
  std::unique_ptr<Communicator> nccl_;
  DeviceId nccl_device_ = kHostId;
  std::string why_not_nccl_;
};

}  // namespace tensorhold
