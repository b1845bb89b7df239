#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/core/quota.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/runtime/capture_gate.h"
#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/receipts.h"
#include "engine/runtime/shortcuts.h"

namespace tensorhold {

/// An entry of the store, or of a transaction.
struct NamedArray {
  std::string_view name;
  const StoredArray* stored;
};

ArrayInfo describe_array(const Machine& machine, std::string name, const StoredArray& stored);

/// The committed arrays, by name. Every array in it is complete. Thread-safe.
class Store : Immovable {
 public:
  using Arrays = std::map<std::string, StoredArray, std::less<>>;

  struct Changes {
    /// Those with version 0 get the version of the commit.
    Arrays written;
    std::vector<std::string> erased;
    /// Of those written.
    TenureIndex tenures;
    Receipts receipts{};
    /// From `reserve`, for the arrays that are added beyond those that are erased.
    std::optional<Quota::Share> growth{};
  };

  /// The arrays that outlast a session, as they were at one moment.
  struct Capture {
    /// Requests that lack memory wait for it to go, so it should outlast every use of the arrays.
    std::shared_ptr<void> snapshot{};
    /// In order. Each holds its buffer, which therefore stays as it is.
    std::vector<std::pair<std::string, StoredArray>> arrays{};
    /// No write up to that moment has a later one.
    Version version = 0;
    /// Of the writes since the capture before.
    Receipts receipts{};
  };

  struct Resident {
    std::string name;
    std::size_t size_bytes;
    std::uint64_t last_use;
  };

  explicit Store(const Machine& machine) : machine_(machine) {}

  /// Null if there is no such array. The caller must hold a lock on the name, until which the entry
  /// stays; a writer that has the lock counts the references to a buffer, and relies on no new one
  /// appearing.
  const StoredArray* find(std::string_view name) const;

  /// The same for each name; an empty one gets null. Under one lock, their waits for memory
  /// overlap.
  std::vector<const StoredArray*> find_all(std::span<const std::string_view> names) const;

  /// The arrays that a name stands for, in order. The caller must hold a lock on it, as for `find`.
  std::vector<NamedArray> members(std::string_view group) const;

  /// A writer that finds itself alone with a buffer needs a pass to write over it.
  CaptureGate& gate() { return gate_; }

  // Each of these sees one moment, and needs no lock.
  std::optional<ArrayInfo> describe(std::string_view name) const;
  GroupInfo describe_group(std::string_view group) const;
  std::vector<ArrayInfo> list(std::string_view prefix) const;
  /// Of an array, or of a group's newest member; 0 if there is none.
  Version version_of(std::string_view name) const;
  /// Nothing, unless the expectation is met. It must not be for contributions.
  std::optional<Arrival> look_for(const Expectation& expectation) const;
  std::optional<Clock::time_point> first_expiry() const;
  std::vector<std::string> expired_by(Clock::time_point time) const;
  std::vector<std::string> in_session(SessionId session) const;
  std::size_t size() const;
  /// The arrays on a device that nobody else holds, from the one that was used longest ago.
  std::vector<Resident> coldest_on(DeviceId device) const;

  /// Writes go on meanwhile, to new buffers. It waits until the capture before has been let go.
  Capture capture();

  /// While this stays the same, so do captures.
  std::uint64_t commit_count() const { return commit_count_; }

  /// From now on, captures have receipts; and versions follow `version`. Before any other use.
  void resume_from(Version version);
  bool keeps_receipts() const { return keeps_receipts_; }

  std::size_t max_arrays() const { return machine_.options().max_arrays; }

  /// Throws kResourceExhausted unless there is room for so many more arrays.
  Quota::Share reserve(std::size_t count) const { return Quota::Share(array_quota_, count); }

  /// Applies all the changes at one moment. Returns the new version, or 0 if no array got one.
  Version commit(Changes changes) noexcept;

 private:
  using Entries = std::ranges::subrange<Arrays::const_iterator>;

  static Version newest_in(Entries entries);

  const StoredArray* find_locked(std::string_view name) const;
  /// Those that an array's or a group's name stands for.
  Entries entries_of(std::string_view name) const;
  Version next_version();

  const Machine& machine_;
  mutable std::mutex mutex_;
  Arrays arrays_;
  mutable Shortcuts<Arrays::value_type> shortcuts_{std::size_t{1} << 15U};
  TenureIndex tenures_;
  Version last_version_ = 0;
  mutable std::uint64_t uses_ = 0;
  mutable Quota array_quota_{"arrays", max_arrays()};
  Quota::Share array_share_{array_quota_};
  CaptureGate gate_;
  std::atomic<std::uint64_t> commit_count_ = 0;
  bool keeps_receipts_ = false;
  Receipts receipts_;
};

}  // namespace tensorhold
