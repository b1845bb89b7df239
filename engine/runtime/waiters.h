#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/core/immovable.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/core/worker_pool.h"
#include "engine/runtime/name_set.h"
#include "engine/runtime/store.h"

namespace tensorhold {

/// Those who wait for arrays. A wait holds no thread, and is looked at again only when a write
/// touches its name. Thread-safe.
class Waiters : Immovable {
 public:
  /// It gets a future that is ready, and must not throw.
  using Done = std::function<void(std::future<Arrival>)>;

  Waiters(const Store& store, WorkerPool& workers) : store_(store), workers_(workers) {}

  /// Has a worker call `done` once the expectation is met, or with kCancelled after a stop.
  void add(Expectation expectation, const std::stop_token& stop, Done done);

  /// To be called after a write, before its locks go; so no state is missed, however brief.
  void notify(const NameSet& written) noexcept;

 private:
  struct Waiter;
  using ByName = std::multimap<std::string_view, std::shared_ptr<Waiter>>;

  // These need the mutex. They return the entry after the one that they looked at.
  ByName::iterator look_at(ByName::iterator entry) noexcept;
  ByName::iterator dismiss(ByName::iterator entry) noexcept;

  const Store& store_;
  WorkerPool& workers_;
  std::mutex mutex_;
  ByName waiting_;
};

}  // namespace tensorhold
