#include "tensorhold/cluster.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <stop_token>

#include "client/cpp/connection.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/trailers.h"

namespace tensorhold {
namespace {

constexpr std::chrono::seconds kDefaultTimeout{60};
constexpr std::size_t kMaxServersToName = 8;

/// Such as "the old value is on a, b; it is unknown which is on c".
std::string describe(std::span<const std::string> addresses, std::span<const Outcome> outcomes) {
  if (std::ranges::count(outcomes, Outcome::kOld) == std::ssize(outcomes))
    return "every server keeps its old value";
  constexpr std::array kPhrases = {"the old value is on", "the new value is on",
                                   "it is unknown which is on"};
  std::vector<std::string> clauses;
  for (const Outcome outcome : {Outcome::kOld, Outcome::kNew, Outcome::kUnknown}) {
    std::vector<std::string> named;
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      if (outcomes[i] == outcome) named.push_back(addresses[i]);
    }
    if (const std::size_t count = named.size(); count > kMaxServersToName) {
      named.resize(kMaxServersToName);
      named.push_back(fmt::format("{} more", count - kMaxServersToName));
    }
    if (named.empty()) continue;
    clauses.push_back(
        fmt::format("{} {}", kPhrases.at(static_cast<int>(outcome)), fmt::join(named, ", ")));
  }
  return fmt::format("{}", fmt::join(clauses, "; "));
}

Attributes weighed_by(Reals weights) {
  if (weights.empty()) return {};
  return {{"weights", std::move(weights)}};
}

}  // namespace

class Cluster::State : Immovable {
 public:
  State(const std::vector<std::string>& addresses, const ClientOptions& options)
      : addresses_(addresses), timeout_(options.timeout.value_or(kDefaultTimeout)) {
    if (addresses.empty()) reject("a cluster needs a server");
    for (const std::string& address : addresses) clients_.emplace_back(address, options);
  }

  const std::vector<Client>& clients() const { return clients_; }

  CollectiveReport run(const Op& op) {
    const std::scoped_lock lock(mutex_);
    const Deadline deadline = std::chrono::system_clock::now() + timeout_;
    std::vector<Outcome> outcomes(clients_.size(), Outcome::kOld);
    try {
      const auto has_ended = [](const Member& member) { return member.call->has_ended(); };
      if (members_.empty() || std::ranges::any_of(members_, has_ended)) form(deadline);
      return collect(op, deadline, outcomes);
    } catch (const Error& error) {
      members_.clear();
      const std::string message =
          fmt::format("{}; {}", error.what(), describe(addresses_, outcomes));
      throw ClusterError({error.code(), message}, std::move(outcomes));
    }
  }

 private:
  struct Member {
    /// The server is in the cluster for as long as this is open.
    std::unique_ptr<RawCall> call;
    v1::OpenClusterResponse introduction;
  };

  /// What is known of one server's call.
  struct Answer {
    Outcome outcome = Outcome::kOld;
    /// Whether it has failed, and not merely because another has.
    bool is_cause = false;
  };

  Connection& connection(std::size_t rank) const { return *clients_[rank].connection_; }

  /// Calls `step(rank, answer)` for all servers at once. The first failure ends the cluster, so
  /// that no server waits in vain. What is thrown is the likeliest cause: the failure of a server
  /// that has not answered, or else of one that says so, or else the first.
  void on_all(std::span<Outcome> outcomes, const std::function<void(std::size_t, Answer&)>& step) {
    std::mutex mutex;
    std::vector<std::pair<Answer, Error>> failures;
    const auto attempt = [&](std::size_t rank) {
      Answer answer;
      try {
        step(rank, answer);
      } catch (const std::exception& exception) {
        const Error error = to_error(exception);
        const bool names_server = std::string_view(error.what()).starts_with("server ");
        const std::scoped_lock lock(mutex);
        failures.emplace_back(answer,
                              names_server ? error : error.within("server " + addresses_[rank]));
        disbanding_.request_stop();
      }
      outcomes[rank] = answer.outcome;
    };
    std::vector<std::future<void>> steps;
    steps.reserve(clients_.size());
    for (std::size_t rank = 0; rank < clients_.size(); ++rank)
      steps.push_back(std::async(std::launch::async, attempt, rank));
    for (std::future<void>& finished : steps) finished.get();

    if (failures.empty()) return;
    const auto likelihood = [](const std::pair<Answer, Error>& failure) {
      return std::pair(failure.first.outcome == Outcome::kUnknown, failure.first.is_cause);
    };
    throw Error(std::ranges::max_element(failures, {}, likelihood)->second);
  }

  template <class In, class Out>
  Out call(std::size_t rank,
           grpc::Status (Connection::Stub::*method)(grpc::ClientContext*, const In&, Out*),
           In request, Deadline deadline, Answer& answer) const {
    request.set_ticket(members_[rank].introduction.ticket());
    grpc::ClientContext context;
    context.set_deadline(deadline);
    Out response;
    const grpc::Status status = (connection(rank).stub().*method)(&context, request, &response);
    const auto& trailers = context.GetServerTrailingMetadata();
    if (!trailers.contains(wire::kUnchanged))
      answer.outcome = status.ok() ? Outcome::kNew : Outcome::kUnknown;
    answer.is_cause = trailers.contains(wire::kCause);
    check_status(status);
    return response;
  }

  void form(Deadline deadline) {
    members_.clear();
    members_.resize(clients_.size());
    disbanding_ = {};
    std::vector<Outcome> unreported(clients_.size());
    on_all(unreported, [&](std::size_t rank, Answer& /*answer*/) { open(rank, deadline); });
    on_all(unreported, [&](std::size_t rank, Answer& answer) {
      v1::ConnectClusterRequest request;
      for (const Member& peer : members_)
        request.add_endpoints(peer.introduction.endpoints(static_cast<int>(rank)));
      call(rank, &Connection::Stub::ConnectCluster, std::move(request), deadline, answer);
    });
  }

  void open(std::size_t rank, Deadline deadline) {
    v1::OpenClusterRequest request;
    request.mutable_servers()->Assign(addresses_.begin(), addresses_.end());
    request.set_rank(static_cast<std::uint32_t>(rank));
    Member& member = members_[rank];
    const auto attempt = [&](const Attempt& /*attempt*/) {
      member.call = std::make_unique<RawCall>(connection(rank).channel(), "OpenCluster",
                                              Deadline::max(), disbanding_.get_token());
      member.call->limit_waits(deadline);
      member.call->write(wire::serialize(request), true);
      member.introduction = member.call->read<v1::OpenClusterResponse>();
    };
    connection(rank).persist(attempt, timeout_);
    if (member.introduction.endpoints_size() != std::ssize(members_))
      fail(ErrorCode::kInternal, "the server sent the wrong number of endpoints");
  }

  CollectiveReport collect(const Op& op, Deadline deadline, std::span<Outcome> outcomes) {
    v1::RunCollectiveRequest request;
    wire::encode(op, *request.mutable_op());
    std::vector<v1::RunCollectiveResponse> responses(clients_.size());
    on_all(outcomes, [&](std::size_t rank, Answer& answer) {
      responses[rank] = call(rank, &Connection::Stub::RunCollective, request, deadline, answer);
    });
    CollectiveReport report{{}, responses.front().library(), responses.front().fallback()};
    for (const auto& response : responses) report.versions.push_back(response.version());
    return report;
  }

  const std::vector<std::string> addresses_;
  const std::chrono::milliseconds timeout_;
  std::vector<Client> clients_;
  std::mutex mutex_;
  std::stop_source disbanding_;
  /// Empty while there is no cluster.
  std::vector<Member> members_;
};

Cluster::Cluster(const std::vector<std::string>& addresses, const ClientOptions& options)
    : state_(std::make_shared<State>(addresses, options)) {}

const std::vector<Client>& Cluster::servers() const { return state_->clients(); }

CollectiveReport Cluster::average(const std::string& name, const Output& output,
                                  Reals weights) const {
  return run("average", name, output, weighed_by(std::move(weights)));
}

CollectiveReport Cluster::accumulate(const std::string& name, const Output& output,
                                     Reals weights) const {
  return run("accumulate", name, output, weighed_by(std::move(weights)));
}

CollectiveReport Cluster::broadcast(const std::string& name, const Output& output,
                                    std::size_t source) const {
  return run("broadcast", name, output, {{"source", static_cast<std::int64_t>(source)}});
}

CollectiveReport Cluster::concat(const std::string& name, const Output& output,
                                 std::int64_t axis) const {
  return run("concat", name, output, {{"axis", axis}});
}

CollectiveReport Cluster::run(std::string op, const std::string& name, const Output& output,
                              Attributes attributes) const {
  Op collective{std::move(op), {name}, {}, std::move(attributes)};
  check_name(name);
  if (output) {
    check_name(*output);
    collective.outputs.emplace_back(*output);
  }
  return state_->run(collective);
}

}  // namespace tensorhold
