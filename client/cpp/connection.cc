#include "client/cpp/connection.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "engine/core/allocator.h"
#include "engine/core/fail.h"
#include "engine/core/random_id.h"
#include "proto/grpc_setup.h"

namespace tensorhold {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPause = 50ms;
constexpr auto kLongestPause = 1000ms;
constexpr auto kRetryBeforeContact = 500ms;
constexpr std::size_t kMaxConnections = 64;

}  // namespace

void Attempt::stamp(v1::RequestId& id) const {
  if (id.text().empty()) id.set_text(random_id());
  id.set_age_seconds(std::max(id.age_seconds(), age_seconds));
}

Connection::Connection(std::string address, const ClientOptions& options)
    : address_(std::move(address)),
      options_(options),
      dialer_(address_, options, kLongestPause),
      channel_(dialer_.open_channel()),
      stub_(channel_),
      regions_(channel_, options.shared_memory),
      express_(address_, options, channel_) {
  if (options.connections == 0 || options.connections > kMaxConnections) {
    reject("a client has 1 to {} connections, not {}", kMaxConnections, options.connections);
  }
  lanes_.resize(options.connections);
  keep_freed_memory();
  wire::keep_grpc_running();
}

std::shared_ptr<grpc::Channel> Connection::lane(std::size_t index) {
  const std::scoped_lock lock(lanes_mutex_);
  std::shared_ptr<grpc::Channel>& channel = lanes_.at(index);
  if (!channel) channel = dialer_.open_channel();
  return channel;
}

void Connection::persist(const std::function<void(Attempt&)>& run, Timeout timeout) {
  using Clock = std::chrono::steady_clock;
  if (!timeout) timeout = options_.timeout;
  const auto deadline = timeout ? std::chrono::system_clock::now() + *timeout : Deadline::max();
  std::chrono::milliseconds paused{0};
  auto pause = kFirstPause;
  std::optional<Clock::time_point> in_doubt_since;
  while (true) {
    const Clock::time_point began = Clock::now();
    const std::chrono::duration<double> age = began - in_doubt_since.value_or(began);
    Attempt attempt{deadline, age.count()};
    try {
      run(attempt);
      has_reached_server_ = true;
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnavailable) throw;
      if (!in_doubt_since && attempt.may_have_written) in_doubt_since = began;
      if (Clock::now() - began > kLongestPause) has_reached_server_ = true;
      paused += pause;
      check_may_retry(error, deadline, pause, paused);
    }
    std::this_thread::sleep_for(std::exchange(pause, std::min(2 * pause, kLongestPause)));
  }
}

void Connection::check_may_retry(const Error& error, Deadline deadline,
                                 std::chrono::milliseconds pause,
                                 std::chrono::milliseconds paused) const {
  const auto now = std::chrono::system_clock::now();
  if (now >= deadline) fail(ErrorCode::kDeadlineExceeded, "server {}: {}", address_, error.what());
  if (paused > options_.retry_for || (!has_reached_server_ && paused > kRetryBeforeContact) ||
      now + pause > deadline) {
    const Error cause = has_reached_server_ ? error : dialer_.explain(error);
    throw cause.within("server " + address_);
  }
}

SessionId Connection::session() {
  const std::scoped_lock lock(session_mutex_);
  if (!session_call_ || session_call_->has_ended()) {
    persist([this](const Attempt& attempt) {
      auto call = std::make_unique<RawCall>(channel_, "OpenSession");
      call->limit_waits(attempt.deadline);
      call->write(wire::serialize(v1::OpenSessionRequest()), true);
      session_ = call->read<v1::OpenSessionResponse>().session();
      session_call_ = std::move(call);
    });
  }
  return session_;
}

}  // namespace tensorhold
