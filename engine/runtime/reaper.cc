#include "engine/runtime/reaper.h"

#include <new>
#include <random>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {

Reaper::Reaper(Store& store, NameLocks& locks)
    : store_(store), locks_(locks), thread_([this](const std::stop_token& stop) { work(stop); }) {}

Session Reaper::open_session() {
  // Random, so that a client cannot take a session of a restarted server for its own.
  std::random_device random;
  const SessionId id = std::uniform_int_distribution<SessionId>(1)(random);
  Session session(new SessionId(id), [this](const SessionId* ended) {
    const std::unique_ptr<const SessionId> owned(ended);
    const std::scoped_lock lock(mutex_);
    ended_.insert(open_.extract(*owned));
    changed_.notify_one();
  });
  const std::scoped_lock lock(mutex_);
  open_.emplace(id, session);
  return session;
}

Session Reaper::join(SessionId id) {
  if (id == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (const auto found = open_.find(id); found != open_.end()) {
    if (Session session = found->second.lock()) return session;
  }
  fail(ErrorCode::kFailedPrecondition, "session {} has ended, and its scratch arrays are gone", id);
}

void Reaper::notice_expiry() {
  const std::scoped_lock lock(mutex_);
  changed_.notify_one();
}

void Reaper::work(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const std::optional<Clock::time_point> expiry = store_.first_expiry();
    changed_.wait_until(lock, stop, expiry.value_or(Clock::now() + 1h),
                        [&] { return !ended_.empty() || store_.first_expiry() != expiry; });
    const SessionId ended = ended_.empty() ? 0 : ended_.begin()->first;
    lock.unlock();
    try {
      const Clock::time_point now = Clock::now();
      erase(store_.expired_by(now), [now](Tenure tenure) { return tenure.expiry <= now; });
      erase(store_.in_session(ended), [ended](Tenure tenure) { return tenure.session == ended; });
      lock.lock();
      ended_.erase(ended);
    } catch (const std::bad_alloc&) {
      std::this_thread::sleep_for(1s);
    }
  }
}

void Reaper::erase(std::vector<std::string> names, const std::function<bool(Tenure)>& is_over) {
  if (names.empty()) return;
  const NameLocks::Lock lock = locks_.wait_for({.writes = NameSet(std::move(names))});
  Store::Changes changes;
  for (const std::string& name : lock->writes.names()) {
    // It may have been written again while the lock was awaited.
    const StoredArray* stored = store_.find(name);
    if (stored != nullptr && is_over(stored->tenure)) changes.erased.push_back(name);
  }
  store_.commit(std::move(changes));
}

}  // namespace tensorhold
