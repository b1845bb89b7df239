#pragma once

#include <any>
#include <chrono>
#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "engine/core/byte_size.h"
#include "engine/core/immovable.h"
#include "engine/core/request.h"
#include "engine/runtime/name_set.h"
#include "engine/runtime/receipts.h"
#include "engine/runtime/tenure.h"

namespace tensorhold {

struct LedgerOptions {
  /// How long a write is remembered.
  Clock::duration window = std::chrono::minutes(10);
  /// Past this, large results go, and then the oldest writes.
  std::size_t limit_bytes = 128 * kMiB;
};

/// Remembers the results of writes by their ids, so that a write that comes again is answered and
/// not run. Two attempts claim the same names, and so never run at the same time. Thread-safe.
class Ledger : Immovable {
 private:
  struct Entry {
    std::string id;
    /// Of the names written; unknown for a write from before a restart.
    std::optional<std::size_t> fingerprint;
    SessionId session;
    /// Empty once it has been dropped to make room.
    std::any result{};
    std::size_t result_bytes = 0;
    Clock::time_point time{};
  };

 public:
  /// What a write's id stands for.
  struct Write {
    const RequestId& id;
    const NameSet& names;
    SessionId session;
  };

  explicit Ledger(LedgerOptions options) : options_(options) {}

  static void check(const RequestId& id);

  /// The result of the write with this id, or nothing if it has not happened. Throws kUnknown for a
  /// retry that may be older than what the ledger remembers, and kAlreadyExists if it has dropped
  /// the result. Refuses an id that wrote other names, or in another session. `received` is when
  /// the attempt reached the server.
  std::any recall(const Write& write, Clock::time_point received);

  /// Remembers a write that has happened. It cannot fail: with no memory for the result, the ledger
  /// counts it as forgotten.
  template <class T>
  void record(const Write& write, const T& result, std::size_t result_bytes) noexcept {
    try {
      add({write.id.text, fingerprint_of(write.names), write.session, result, result_bytes});
    } catch (const std::bad_alloc&) {
      const std::scoped_lock lock(mutex_);
      forgotten_until_ = Clock::now();
    }
  }

  /// Remembers that writes happened before a restart, though not their results.
  void restore(const Receipts& receipts);

  void forget_old();

 private:
  static std::size_t fingerprint_of(const NameSet& writes);

  void add(Entry entry);
  void trim();

  const LedgerOptions options_;
  std::mutex mutex_;
  /// Oldest first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, const Entry*> by_id_;
  /// Those with large results, oldest first.
  std::list<Entry*> large_;
  std::size_t size_bytes_ = 0;
  /// When the latest write that is forgotten happened.
  Clock::time_point forgotten_until_ = Clock::time_point::min();
};

}  // namespace tensorhold
