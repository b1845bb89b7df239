#include "client/cpp/pulse.h"

#include <grpcpp/completion_queue.h>

#include <chrono>
#include <stop_token>

#include "engine/core/pause.h"

namespace tensorhold {
namespace {

using namespace std::chrono_literals;

constexpr auto kPause = 2s;

/// Enough for hundreds of pings. Meanwhile other threads' replies may pass through this one, which
/// delays them a little.
constexpr auto kTimeToPoll = 10ms;

void beat(const std::stop_token& stop) {
  // To wait on any queue is to serve every socket.
  grpc::CompletionQueue queue;
  while (pause_for(kPause, stop)) {
    void* tag = nullptr;
    bool ok = false;
    queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kTimeToPoll);
  }
}

}  // namespace

std::shared_ptr<Pulse> Pulse::share() {
  static std::mutex mutex;
  static std::weak_ptr<Pulse> shared;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Pulse> pulse = shared.lock();
  if (!pulse) shared = pulse = std::make_shared<Pulse>();
  return pulse;
}

Pulse::Pulse() : thread_(beat) {}

}  // namespace tensorhold
