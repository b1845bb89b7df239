#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <thread>

#include "engine/core/immovable.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/store.h"

namespace tensorhold {

/// Keeps a session open until its last copy is gone, which must be before its engine goes. A write
/// holds one, so that nothing can join a session after its arrays have been deleted.
using Session = std::shared_ptr<const SessionId>;

/// Deletes arrays once their time is up, or their session has ended. Thread-safe.
class Reaper : Immovable {
 public:
  Reaper(Store& store, NameLocks& locks);

  Session open_session();

  /// Null for 0. Throws kFailedPrecondition if the session is not open.
  Session join(SessionId id);

  /// To be called after a write with a time to live.
  void notice_expiry();

 private:
  using Sessions = std::map<SessionId, std::weak_ptr<const SessionId>>;

  void work(const std::stop_token& stop);
  void erase(std::vector<std::string> names, const std::function<bool(Tenure)>& is_over);

  Store& store_;
  NameLocks& locks_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Sessions open_;
  /// Those whose arrays are yet to be deleted.
  Sessions ended_;
  std::jthread thread_;
};

}  // namespace tensorhold
