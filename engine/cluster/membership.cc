#include "engine/cluster/membership.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/cluster/share.h"
#include "engine/cluster/turn.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// Gloo has a socket for each.
constexpr std::size_t kMaxServers = 1024;

/// It changes with the sequence of collectives that a call makes, or with their content.
constexpr std::uint64_t kProtocol = 1;

/// A ring moves one server's part of a bucket at each step. Gloo gains nothing from a larger part,
/// while a smaller bucket stays in the cache, and keeps the ring waiting less at either end.
constexpr std::size_t kGlooBytesForEachServer = 4 * kMiB;

std::vector<std::string> checked(std::vector<std::string> servers, std::size_t rank) {
  if (servers.empty() || servers.size() > kMaxServers)
    reject("a cluster has 1 to {} servers, not {}", kMaxServers, servers.size());
  if (rank >= servers.size()) reject("there is no rank {} among {} servers", rank, servers.size());
  for (std::string& server : servers) server = plain_text(server.substr(0, 256));
  return servers;
}

/// Refuses the first server whose number is not that of the first of all.
void require_equal(const Council& council, std::span<const std::uint64_t> numbers,
                   std::string_view complaint) {
  const auto odd = std::ranges::adjacent_find(numbers, std::not_equal_to{});
  if (odd == numbers.end()) return;
  council.refuse(odd - numbers.begin() + 1,
                 {ErrorCode::kInvalidArgument,
                  fmt::format("{} than server {}", complaint, council.name_of(0))});
}

}  // namespace

Membership::Membership(Engine& engine, const MeshOpener& open_mesh,
                       std::vector<std::string> servers, std::size_t rank)
    : engine_(engine),
      servers_(checked(std::move(servers), rank)),
      rank_(rank),
      mesh_(open_mesh({rank, servers_.size()})),
      endpoints_(mesh_->endpoints()) {}

void Membership::convene(const Patience& patience,
                         const std::function<void(const Council&)>& call) {
  const std::unique_lock calling(calling_, std::try_to_lock);
  if (!calling) fail(ErrorCode::kFailedPrecondition, "the cluster is in another call");
  if (!mesh_) fail(ErrorCode::kFailedPrecondition, "the cluster has ended; form it again");

  std::stop_source either;
  const auto stop = [&] { either.request_stop(); };
  const std::stop_callback on_cancel(patience.stop, stop);
  const std::stop_callback on_leave(left_.get_token(), stop);
  try {
    call(Council(*mesh_, servers_, rank_, {patience.deadline, either.get_token()}));
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& exception) {
    mesh_.reset();
    nccl_.reset();
    throw to_error(exception).within("server " + servers_[rank_]);
  }
}

void Membership::connect(std::span<const std::string> endpoints, const Patience& patience) {
  convene(patience, [&](const Council& council) {
    if (std::exchange(has_connected_, true))
      fail(ErrorCode::kFailedPrecondition, "the cluster has connected already");
    mesh_->connect(endpoints, council.patience());
    require_equal(council, council.poll(kProtocol), "has another version of the protocol");
    find_order(council);
  });
}

void Membership::find_order(const Council& council) {
  const std::vector<std::uint64_t> engines = council.poll(engine_.id());
  const auto engine_of = [&](std::size_t rank) { return engines[rank]; };
  std::vector<std::size_t> order(servers_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, engine_of);
  if (const auto twice = std::ranges::adjacent_find(order, {}, engine_of); twice != order.end()) {
    council.refuse(twice[1], {ErrorCode::kInvalidArgument,
                              "is in the cluster already, as server " + servers_[twice[0]]});
  }
  order_ = std::move(order);
}

/// Every server comes to the same answer.
bool Membership::choose_nccl(const Council& council, DeviceId home) {
  if (std::ranges::count(council.poll(home), kHostId) > 0 || !why_not_nccl_.empty()) return false;
  if (nccl_) return true;
  try {
    Fabric* fabric = engine_.machine().device(home).fabric();
    const std::string invitation = council.hear(0, [&] {
      if (fabric == nullptr) fail(ErrorCode::kUnavailable, "was built without NCCL");
      return fabric->prepare(council.seat());
    });
    // If one server fails to join, the others wait; and then they must have time left to agree.
    Patience half = council.patience();
    half.deadline -= (half.deadline - Clock::now()) / 2;
    council.agree([&] { nccl_ = fabric->join(council.seat(), invitation, half); });
    nccl_device_ = home;
  } catch (const Refusal& refusal) {
    nccl_.reset();
    why_not_nccl_ = refusal.what();
  }
  return nccl_ != nullptr;
}

CollectiveResult Membership::run(const Op& op, const Patience& patience) {
  const Collective collective(op, servers_.size());
  const std::size_t nccl_bucket = engine_.machine().options().bucket_bytes;
  const std::size_t gloo_bucket = std::min(nccl_bucket, servers_.size() * kGlooBytesForEachServer);
  CollectiveResult result;
  convene(patience, [&](const Council& council) {
    if (order_.empty()) fail(ErrorCode::kFailedPrecondition, "the cluster has not connected");
    require_equal(council, council.poll(collective.digest({nccl_bucket, gloo_bucket})),
                  "was asked for another collective");
    const NameLocks::Lock lock =
        take_turn(council, order_, engine_.locks(), collective.input, collective.output);

    CollectiveShare share(engine_.machine(), engine_.store(), council, collective);
    const bool uses_nccl = choose_nccl(council, share.home());
    share.prepare(uses_nccl ? nccl_device_ : kHostId, uses_nccl ? nccl_bucket : gloo_bucket);
    result = {0, uses_nccl ? "nccl" : "gloo", why_not_nccl_};
    result.version = engine_.commit(*lock, share.run(uses_nccl ? *nccl_ : *mesh_));
    // The source of a broadcast has written nothing.
    if (result.version == 0) result.version = engine_.store().version_of(collective.output);
  });
  return result;
}

}  // namespace tensorhold
