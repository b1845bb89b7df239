#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "engine/core/fail.h"
#include "engine/core/immovable.h"
#include "engine/core/random_id.h"

namespace tensorhold {

inline Error server_stopping() { return {ErrorCode::kUnavailable, "the server is stopping"}; }

/// Lets other calls find what one call holds, by a text that only its client knows. Thread-safe.
template <class T>
class Tickets : Immovable {
 public:
  /// It is good for as long as it is held.
  using Ticket = std::shared_ptr<const std::string>;

  /// `noun` is what errors call a T.
  Tickets(std::string_view noun, std::size_t limit) : noun_(noun), limit_(limit) {}

  /// `holder` is that of the caller's permit.
  Ticket issue(std::weak_ptr<T> held, std::string holder) {
    std::unique_lock lock(mutex_);
    if (is_closed_) throw server_stopping();
    if (entries_.size() == limit_) {
      fail(ErrorCode::kResourceExhausted, "a new {} would pass the limit of {} that are open",
           noun_, limit_);
    }
    const auto entry =
        entries_.emplace(random_id(), Entry{std::move(held), std::move(holder)}).first;
    lock.unlock();
    return {&entry->first, [this, entry](const std::string* /*text*/) {
              const std::scoped_lock erasing(mutex_);
              entries_.erase(entry);
              if (entries_.empty()) emptied_.notify_all();
            }};
  }

  /// Null if the ticket is not good; or not for that holder, if one is given.
  std::shared_ptr<T> find(const std::string& ticket, const std::string* holder = nullptr) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(ticket);
    if (entry == entries_.end() || (holder != nullptr && *holder != entry->second.holder))
      return nullptr;
    return entry->second.held.lock();
  }

  /// Throws instead.
  std::shared_ptr<T> at(const std::string& ticket, const std::string& holder) const {
    if (std::shared_ptr<T> held = find(ticket, &holder)) return held;
    fail(ErrorCode::kFailedPrecondition, "no open {} has that ticket", noun_);
  }

  /// Issues no more, and waits until the rest are given up.
  void close(std::chrono::system_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    emptied_.wait_until(lock, deadline, [this] { return entries_.empty(); });
  }

 private:
  struct Entry {
    std::weak_ptr<T> held;
    std::string holder;
  };

  const std::string_view noun_;
  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::map<std::string, Entry> entries_;
  bool is_closed_ = false;
};

}  // namespace tensorhold
