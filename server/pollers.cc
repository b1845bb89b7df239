#include "server/pollers.h"

#include <chrono>

#include "engine/core/allowance.h"

namespace tensorhold {
namespace {

using namespace std::chrono_literals;
using Queue = grpc::CompletionQueue;

/// After a spell, the leader spins for this long: about a small op and a Python client's turn.
constexpr auto kTimeToLinger = 1000us;

/// A spell that spans two of the watcher's looks is too long.
constexpr auto kTimeBetweenLooks = 500us;

constexpr auto kTimeToHelp = 20ms;

bool is_at_work(std::uint32_t spell) { return spell % 2 == 1; }

void complete(void* tag, bool ok) { (*static_cast<Pollers::Completion*>(tag))(ok); }

}  // namespace

Pollers::Pollers(Queue& queue, std::size_t threads, std::chrono::milliseconds nap)
    : queue_(queue), nap_(nap) {
  try {
    for (std::size_t i = 1; i < threads; ++i) helpers_.emplace_back([this] { help(); });
    watcher_ = std::jthread([this] { watch_leader(); });
    leader_ = std::jthread([this] { lead(); });
  } catch (...) {
    dismiss_all_but_leader();
    throw;
  }
}

Pollers::~Pollers() {
  queue_.Shutdown();
  leader_.join();
  dismiss_all_but_leader();
}

void Pollers::dismiss_all_but_leader() {
  is_stopping_ = true;
  call_all();
  ++spell_;
  spell_.notify_one();
}

void Pollers::call_all() {
  ++calls_;
  calls_.notify_all();
}

void Pollers::lead() {
  using Steady = std::chrono::steady_clock;
  const auto time_to_linger = has_cores_to_spin() ? kTimeToLinger : 0us;
  Steady::time_point linger_until;
  for (;;) {
    const bool was_at_work = is_at_work(spell_);
    // Beside helpers, a spin would only take a core from their work.
    const bool may_sleep = !was_at_work && (helping_ > 0 || Steady::now() >= linger_until);
    if (may_sleep) std::this_thread::sleep_for(nap_);
    const gpr_timespec deadline = may_sleep && nap_ == 0ms ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                                           : gpr_inf_past(GPR_CLOCK_MONOTONIC);
    void* tag = nullptr;
    bool ok = false;
    const Queue::NextStatus status = queue_.AsyncNext(&tag, &ok, deadline);
    if (status == Queue::SHUTDOWN) return;
    if (status == Queue::GOT_EVENT) {
      if (!was_at_work) {
        ++spell_;
        spell_.notify_one();
      }
      complete(tag, ok);
    } else if (was_at_work) {
      ++spell_;
      linger_until = Steady::now() + time_to_linger;
    } else if (!may_sleep) {
      std::this_thread::yield();  // The host's team may want this core.
    }
  }
}

void Pollers::help() {
  for (std::uint32_t answered = 0; !is_stopping_;) {
    calls_.wait(answered);
    answered = calls_;
    // The queue takes its deadlines on this clock.
    const auto end = std::chrono::system_clock::now() + kTimeToHelp;
    void* tag = nullptr;
    bool ok = false;
    ++helping_;
    while (queue_.AsyncNext(&tag, &ok, end) == Queue::GOT_EVENT) {
      complete(tag, ok);
      if (std::chrono::system_clock::now() >= end) break;
    }
    --helping_;
  }
}

void Pollers::watch_leader() {
  for (std::uint32_t seen = 0; !is_stopping_;) {
    if (!is_at_work(seen)) spell_.wait(seen);
    seen = spell_;
    std::this_thread::sleep_for(kTimeBetweenLooks);
    if (is_at_work(seen) && spell_ == seen) call_all();
  }
}

}  // namespace tensorhold
