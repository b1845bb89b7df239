#include "client/cpp/express_pool.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "proto/endpoints.h"

namespace tensorhold {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

/// Further calls at the same time share gRPC's connections.
constexpr std::ptrdiff_t kMaxLines = 64;

constexpr auto kPatienceToDial = 2s;
constexpr auto kPauseAfterFailure = 60s;
constexpr auto kPauseForFullServer = 1s;

/// Whether gRPC may be going through a proxy, which an express connection must not bypass.
bool may_use_proxy(const std::string& address) {
  const auto is_set = [](const char* name) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return value != nullptr && *value != '\0';
  };
  return (is_set("grpc_proxy") || is_set("https_proxy") || is_set("http_proxy")) &&
         !wire::is_local(address);
}

}  // namespace

ExpressPool::ExpressPool(std::string address, const ClientOptions& options,
                         std::shared_ptr<grpc::Channel> channel)
    : address_(std::move(address)),
      authorization_(options.token.empty() ? "" : "Bearer " + options.token),
      channel_(std::move(channel)),
      next_dial_(options.express && !options.tls ? Steady::time_point::min()
                                                 : Steady::time_point::max()),
      vacancies_(kMaxLines) {}

bool ExpressPool::try_with(Deadline deadline, const std::stop_token& stop,
                           const std::function<void(ExpressLine&)>& use) {
  if (!vacancies_.try_acquire()) return false;
  const std::shared_ptr<void> vacancy(nullptr, [this](void* /*none*/) { vacancies_.release(); });
  std::optional<ExpressLine> line = take_idle();
  if (!line) line = dial(deadline, stop);
  if (!line) return false;
  {
    const std::stop_callback on_stop(stop, [&] { line->hang_up(); });
    use(*line);
  }
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(*line));
  return true;
}

std::optional<ExpressLine> ExpressPool::take_idle() {
  const std::scoped_lock lock(mutex_);
  while (!idle_.empty()) {
    ExpressLine line = std::move(idle_.back());
    idle_.pop_back();
    if (line.is_open()) return line;
  }
  return std::nullopt;
}

std::optional<ExpressLine> ExpressPool::dial(Deadline deadline, const std::stop_token& stop) {
  if (!is_promising()) return std::nullopt;
  std::string id;
  try {
    id = describe_server(channel_, deadline, stop).express_id();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    next_dial_ = Steady::now() + kPauseForFullServer;  // It may still have room for stripes.
    return std::nullopt;
  }

  std::optional<ExpressLine> line;
  if (!id.empty() && !may_use_proxy(address_)) {
    const Deadline now = std::chrono::system_clock::now();
    const auto patience = std::min<Deadline::duration>(kPatienceToDial, (deadline - now) / 2);
    line = ExpressLine::dial(address_, id, authorization_, now + patience, stop);
  }
  if (!line && !stop.stop_requested()) next_dial_ = Steady::now() + kPauseAfterFailure;
  return line;
}

}  // namespace tensorhold
