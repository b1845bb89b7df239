#include "engine/runtime/ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMaxIdBytes = 128;

/// A retry's age leaves out its own time on the way, so the first attempt was earlier than it
/// seems.
constexpr double kAgeMargin = 4.0 / 3;

/// What an entry takes beside its id and the contents of its result.
constexpr std::size_t kEntryBytes = 256;
constexpr std::size_t kMaxSmallResultBytes = kKiB;

}  // namespace

void Ledger::check(const RequestId& id) {
  if (id.text.size() > kMaxIdBytes) {
    reject("the request id has {} bytes, more than the limit of {}", id.text.size(), kMaxIdBytes);
  }
  if (!std::isfinite(id.age_seconds) || id.age_seconds < 0) {
    reject("the age of the request id is {} seconds", id.age_seconds);
  }
}

std::size_t Ledger::fingerprint_of(const NameSet& writes) {
  std::size_t fingerprint = 0;
  for (const std::string& name : writes.names()) {
    fingerprint = (fingerprint * 31) + std::hash<std::string>{}(name);
  }
  return fingerprint;
}

std::any Ledger::recall(const Write& write, Clock::time_point received) {
  const RequestId& id = write.id;
  const std::scoped_lock lock(mutex_);
  trim();
  if (const auto found = by_id_.find(id.text); found != by_id_.end()) {
    const Entry& entry = *found->second;
    if (entry.fingerprint && *entry.fingerprint != fingerprint_of(write.names)) {
      reject("request id {} belongs to a write of other names", quote(id.text));
    }
    if (entry.session != write.session) {
      fail(ErrorCode::kFailedPrecondition,
           "request id {} belongs to a write in another session, whose scratch arrays may be gone",
           quote(id.text));
    }
    if (!entry.result.has_value()) {
      fail(ErrorCode::kAlreadyExists,
           "request {} has happened, and was not run again; but its reply is no longer kept",
           quote(id.text));
    }
    return entry.result;
  }
  const std::chrono::duration<double> age(id.age_seconds * kAgeMargin);
  if (id.age_seconds > 0 && received - age <= forgotten_until_) {
    fail(ErrorCode::kUnknown,
         "request {} may be older than the writes that the server remembers, so it may or may "
         "not have happened; it was not run again",
         quote(id.text));
  }
  return {};
}

void Ledger::restore(const Receipts& receipts) {
  for (const Receipts::Receipt& receipt : receipts.all()) add({receipt.id, std::nullopt, 0});
  if (receipts.forgotten_until() == 0) return;
  const std::scoped_lock lock(mutex_);
  const WallTime forgotten{std::chrono::microseconds(receipts.forgotten_until())};
  forgotten_until_ =
      std::max(forgotten_until_, std::min(WallClock().from_wall_time(forgotten), Clock::now()));
}

void Ledger::forget_old() {
  const std::scoped_lock lock(mutex_);
  trim();
}

void Ledger::add(Entry entry) {
  std::list<Entry> added;
  Entry& kept = added.emplace_back(std::move(entry));
  std::list<Entry*> large(kept.result_bytes > kMaxSmallResultBytes ? 1 : 0, &kept);
  const std::scoped_lock lock(mutex_);
  if (!by_id_.emplace(kept.id, &kept).second) return;
  kept.time = Clock::now();
  size_bytes_ += kEntryBytes + kept.id.size() + kept.result_bytes;
  large_.splice(large_.end(), large);
  entries_.splice(entries_.end(), added);
  trim();
}

void Ledger::trim() {
  for (; size_bytes_ > options_.limit_bytes && !large_.empty(); large_.pop_front()) {
    large_.front()->result.reset();
    size_bytes_ -= std::exchange(large_.front()->result_bytes, 0);
  }
  const Clock::time_point oldest = Clock::now() - options_.window;
  while (!entries_.empty() &&
         (entries_.front().time < oldest || size_bytes_ > options_.limit_bytes)) {
    const Entry& entry = entries_.front();
    forgotten_until_ = std::max(forgotten_until_, entry.time);
    size_bytes_ -= kEntryBytes + entry.id.size() + entry.result_bytes;
    if (!large_.empty() && large_.front() == &entry) large_.pop_front();
    by_id_.erase(entry.id);
    entries_.pop_front();
  }
}

}  // namespace tensorhold
