#include "engine/cluster/turn.h"

#include <algorithm>
#include <future>
#include <memory>
#include <stop_token>

namespace tensorhold {
namespace {

/// Every collective claims this name, which no array can have. Two at once could deadlock within
/// NCCL, and each takes memory for its buckets.
constexpr const char* kTurn = "\ncollective";

NameLocks::Lock await_claims(NameLocks& locks, Claims claims, const Patience& patience) {
  using namespace std::chrono_literals;
  auto promise = std::make_shared<std::promise<NameLocks::Lock>>();
  std::future<NameLocks::Lock> future = promise->get_future();
  const std::stop_source given_up;
  locks.acquire(
      std::move(claims),
      [promise = std::move(promise)](NameLocks::Lock lock) { promise->set_value(std::move(lock)); },
      given_up.get_token());
  try {
    while (future.wait_for(5ms) != std::future_status::ready) patience.check();
  } catch (const Error&) {
    std::stop_source(given_up).request_stop();
    locks.dismiss_stopped();
    throw;
  }
  NameLocks::Lock lock = future.get();
  if (!lock) throw Error(ErrorCode::kUnavailable, "a device has failed");
  return lock;
}

}  // namespace

NameLocks::Lock take_turn(const Council& council, std::span<const std::size_t> order,
                          NameLocks& locks, const std::string& read, const std::string& written) {
  const auto claims = [&] { return Claims{{read}, NameSet({written, kTurn})}; };
  const auto own = std::ranges::find(order, council.seat().rank);
  NameLocks::Lock lock;
  // Each round leaves at least one more server, from the front, with its claims.
  while (true) {
    if (!lock) {
      Claims wanted = claims();
      lock = locks.try_acquire(wanted);
    }
    const std::vector<std::uint64_t> holds = council.poll(lock ? 1 : 0);
    const auto first =
        std::ranges::find_if(order, [&](std::size_t rank) { return holds[rank] == 0; });
    if (first == order.end()) return lock;
    if (own > first) lock.reset();
    try {
      if (own == first) lock = await_claims(locks, claims(), council.patience());
      council.wait_for_all();
    } catch (const Error& error) {
      throw error.within("behind other calls on server " + council.name_of(*first));
    }
  }
}

}  // namespace tensorhold
