#include "client/cpp/connection.h"

#include <fmt/core.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

namespace tensorhold {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPause = 50ms;
constexpr auto kLongestPause = 1000ms;
constexpr auto kRetryBeforeContact = 500ms;

std::shared_ptr<grpc::Channel> open_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  // gRPC obeys http_proxy, even for this machine's own addresses, which no proxy can reach.
  if (address.starts_with("127.") || address.starts_with("localhost:") ||
      address.starts_with("[::1]")) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, static_cast<int>(kLongestPause.count()));
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

/// From the system, since a generator's state would be shared with forked processes.
std::string random_id() {
  std::array<std::uint64_t, 2> words{};
  if (getentropy(words.data(), sizeof words) != 0) {
    throw to_error(std::system_error(errno, std::generic_category(), "making a request id"));
  }
  return fmt::format("{:016x}{:016x}", words[0], words[1]);
}

}  // namespace

/// The call that keeps a session open, and a thread that notices its end.
class Connection::OpenSession : Immovable {
 public:
  explicit OpenSession(Stub& stub) : reader_(stub.OpenSession(&context_, {})) {
    v1::OpenSessionResponse response;
    if (!reader_->Read(&response)) check(reader_->Finish());
    id_ = response.session();
    watcher_ = std::jthread([this] {
      std::ignore = reader_->Finish();
      has_ended_ = true;
    });
  }

  ~OpenSession() { context_.TryCancel(); }

  SessionId id() const { return id_; }
  bool has_ended() const { return has_ended_; }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<v1::OpenSessionResponse>> reader_;
  SessionId id_ = 0;
  std::atomic<bool> has_ended_ = false;
  std::jthread watcher_;
};

Connection::Connection(std::string address, const ClientOptions& options)
    : address_(std::move(address)), options_(options), stub_(open_channel(address_)) {}

Connection::~Connection() = default;

void Connection::check(const grpc::Status& status) {
  if (!status.ok()) throw wire::decode(status);
}

void Connection::persist(const Attempt& attempt, Timeout timeout) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  if (!timeout) timeout = options_.timeout;
  const auto deadline = timeout ? std::chrono::system_clock::now() + *timeout
                                : std::chrono::system_clock::time_point::max();
  std::chrono::milliseconds paused{0};
  auto pause = kFirstPause;
  for (bool is_first = true;; is_first = false) {
    const Clock::time_point began = Clock::now();
    try {
      grpc::ClientContext context;
      context.set_deadline(deadline);
      attempt(context, is_first ? 0 : std::chrono::duration<double>(began - start).count());
      has_reached_server_ = true;
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnavailable) throw;
      if (Clock::now() - began > kLongestPause) has_reached_server_ = true;
      paused += pause;
      if (paused > options_.retry_for || (!has_reached_server_ && paused > kRetryBeforeContact) ||
          std::chrono::system_clock::now() + pause > deadline) {
        throw error.within("server " + address_);
      }
    }
    std::this_thread::sleep_for(std::exchange(pause, std::min(2 * pause, kLongestPause)));
  }
}

void Connection::stamp(v1::RequestId& id, double age_seconds) {
  if (id.text().empty()) id.set_text(random_id());
  id.set_age_seconds(std::max(id.age_seconds(), age_seconds));
}

SessionId Connection::session() {
  const std::scoped_lock lock(session_mutex_);
  if (!session_ || session_->has_ended()) {
    // A session has no deadline, so an ordinary call first sees that the server answers.
    call(&Stub::GetServerInfo, v1::GetServerInfoRequest());
    session_ = std::make_unique<OpenSession>(stub_);
  }
  return session_->id();
}

}  // namespace tensorhold
