// The calls by which a client forms a cluster of servers, and runs its collectives.
#include <algorithm>
#include <chrono>
#include <memory>
#include <type_traits>
#include <utility>

#include "proto/trailers.h"
#include "server/clusters.h"
#include "server/holding_call.h"

namespace tensorhold {
namespace {

using namespace std::chrono_literals;

/// For a call that has no deadline.
constexpr auto kDefaultPatience = 60s;
constexpr auto kMaxPatience = 24h;
constexpr auto kMaxTimeToAnswer = 1s;

/// The servers of a cluster trust each other's bytes, so no confined token may introduce them.
Clusters& clusters_for(const auto& call) {
  call.permit().check_unconfined_write();
  if (call.backend().clusters == nullptr)
    fail(ErrorCode::kFailedPrecondition, "the server was started without --cluster-interface");
  return *call.backend().clusters;
}

class OpenClusterCall final : public HoldingCall {
 public:
  using HoldingCall::HoldingCall;

  void open() {
    Clusters& clusters = clusters_for(*this);
    offload([this, &clusters, request = take_request<v1::OpenClusterRequest>()] {
      membership_ = std::make_shared<Membership>(
          backend().engine, clusters.open_mesh,
          std::vector(request.servers().begin(), request.servers().end()), request.rank());
      ticket_ = clusters.memberships.issue(membership_, permit().holder);
      v1::OpenClusterResponse response;
      response.set_ticket(*ticket_);
      for (const std::string& endpoint : membership_->endpoints()) response.add_endpoints(endpoint);
      send(response);
    });
  }

 private:
  void release() override {
    ticket_.reset();
    if (membership_) std::exchange(membership_, nullptr)->leave();
  }

  std::shared_ptr<Membership> membership_;
  Tickets<Membership>::Ticket ticket_;
};

/// A call that waits for the other servers.
class MemberCall : public ServerCall {
 public:
  using ServerCall::ServerCall;

 protected:
  /// Responds with what `step(membership, patience)` returns.
  template <class Step>
  void convene(std::string ticket, Step step) {
    Clusters& clusters = clusters_for(*this);
    clusters.threads.post([this, &clusters, ticket = std::move(ticket), step = std::move(step),
                           patience = find_patience()] {
      attempt([&] {
        std::shared_ptr<Membership> membership = find_membership(clusters, ticket);
        const auto response = marking_cause([&] { return step(*membership, patience); });
        membership.reset();
        has_succeeded_ = true;
        respond(response);
      });
    });
  }

 private:
  /// A client gives up every ticket once one server has failed. So a missing ticket is a cause only
  /// while this server stops.
  std::shared_ptr<Membership> find_membership(Clusters& clusters, const std::string& ticket) const {
    const auto find = [&] { return clusters.memberships.at(ticket, permit().holder); };
    return backend().stopping.stop_requested() ? marking_cause(find) : find();
  }

  /// A server that fails leaves the cluster, and the others then find their connections broken or
  /// their calls cancelled. Any other failure is marked, so that a client can tell the cause.
  template <class Step>
  std::invoke_result_t<const Step&> marking_cause(const Step& step) const {
    try {
      return step();
    } catch (const Error& error) {
      const bool is_stopping = backend().stopping.stop_requested();
      const bool may_follow =
          error.code() == ErrorCode::kUnavailable || error.code() == ErrorCode::kCancelled;
      if (is_stopping || !may_follow)
        exchange().context().AddTrailingMetadata(wire::kCause, "true");
      if (is_stopping) throw backend().stop_reason();
      throw;
    }
  }

  /// It gives up a little early, so that its client still hears why.
  Patience find_patience() const {
    const auto deadline = exchange().context().deadline();
    Clock::duration left = kDefaultPatience;
    if (deadline != decltype(deadline)::max()) {
      left = std::min<Clock::duration>(deadline - std::chrono::system_clock::now(), kMaxPatience);
      left -= std::min<Clock::duration>(left / 10, kMaxTimeToAnswer);
    }
    return {Clock::now() + left, cancellation()};
  }

  void release() override {
    if (!has_succeeded_) exchange().context().AddTrailingMetadata(wire::kUnchanged, "true");
  }

  bool has_succeeded_ = false;
};

class ConnectClusterCall final : public MemberCall {
 public:
  using MemberCall::MemberCall;

  void open() {
    const auto request = take_request<v1::ConnectClusterRequest>();
    const std::vector endpoints(request.endpoints().begin(), request.endpoints().end());
    convene(request.ticket(), [endpoints](Membership& membership, const Patience& patience) {
      membership.connect(endpoints, patience);
      return v1::ConnectClusterResponse();
    });
  }
};

class CollectiveCall final : public MemberCall {
 public:
  using MemberCall::MemberCall;

  void open() {
    const auto request = take_request<v1::RunCollectiveRequest>();
    convene(request.ticket(),
            [op = request.op()](Membership& membership, const Patience& patience) {
              const CollectiveResult result = membership.run(wire::decode(op), patience);
              v1::RunCollectiveResponse response;
              response.set_version(result.version);
              response.set_library(result.library);
              response.set_fallback(result.fallback);
              return response;
            });
  }
};

}  // namespace

void start_open_cluster(Opening opening) { start_call<OpenClusterCall>(std::move(opening)); }

void start_connect_cluster(Opening opening) { start_call<ConnectClusterCall>(std::move(opening)); }

void start_collective(Opening opening) { start_call<CollectiveCall>(std::move(opening)); }

}  // namespace tensorhold
