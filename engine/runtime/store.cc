#include "engine/runtime/store.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "engine/core/name.h"

namespace tensorhold {

ArrayInfo describe_array(const Machine& machine, std::string name, const StoredArray& stored) {
  ArrayInfo info{std::move(name), stored.array.type, stored.version,
                 machine.name(stored.array.device())};
  describe_tenure(stored.tenure, info);
  return info;
}

Store::Entries Store::entries_of(std::string_view name) const {
  if (!is_group(name)) {
    const auto [first, last] = arrays_.equal_range(name);
    return {first, last};
  }
  std::string past(name);
  ++past.back();
  return {arrays_.lower_bound(name), arrays_.lower_bound(past)};
}

const StoredArray* Store::find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  return find_locked(name);
}

std::vector<const StoredArray*> Store::find_all(std::span<const std::string_view> names) const {
  std::vector<const StoredArray*> found(names.size());
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) found[i] = find_locked(names[i]);
  }
  return found;
}

const StoredArray* Store::find_locked(std::string_view name) const {
  const Arrays::value_type* entry = shortcuts_.find(name);
  if (entry == nullptr) {
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) return nullptr;
    entry = &*found;
    shortcuts_.add(*entry);
  }
  entry->second.array.buffer->last_use = ++uses_;
  return &entry->second;
}

std::vector<NamedArray> Store::members(std::string_view group) const {
  const std::scoped_lock lock(mutex_);
  std::vector<NamedArray> found;
  for (const auto& [name, stored] : entries_of(group)) {
    stored.array.buffer->last_use = ++uses_;
    found.push_back({name, &stored});
  }
  return found;
}

std::optional<ArrayInfo> Store::describe(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = arrays_.find(name);
  if (found == arrays_.end()) return std::nullopt;
  return describe_array(machine_, found->first, found->second);
}

GroupInfo Store::describe_group(std::string_view group) const {
  GroupInfo info{std::string(group)};
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, stored] : entries_of(group)) {
    ++info.array_count;
    info.size_bytes += stored.array.type.size_bytes();
    info.version = std::max(info.version, stored.version);
  }
  return info;
}

Version Store::version_of(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  return newest_in(entries_of(name));
}

Version Store::newest_in(Entries entries) {
  Version newest = 0;
  for (const auto& [name, stored] : entries) newest = std::max(newest, stored.version);
  return newest;
}

std::vector<ArrayInfo> Store::list(std::string_view prefix) const {
  const std::scoped_lock lock(mutex_);
  std::vector<ArrayInfo> infos;
  for (auto it = arrays_.lower_bound(prefix); it != arrays_.end() && it->first.starts_with(prefix);
       ++it) {
    infos.push_back(describe_array(machine_, it->first, it->second));
  }
  return infos;
}

std::optional<Arrival> Store::look_for(const Expectation& expectation) const {
  const auto& [scope, newer_than, groups, arrays, contributions] = expectation;
  const std::scoped_lock lock(mutex_);
  const Entries entries = entries_of(scope);
  std::vector<std::string_view> counted;
  for (auto it = entries.begin(); groups + arrays > 0 && it != entries.end();) {
    const std::string_view name = it->first;
    const std::size_t slash = name.find('/', scope.size());
    if (it++->second.version <= newer_than) continue;
    if (arrays > 0) {
      counted.push_back(name);
    } else if (slash != std::string_view::npos) {
      it = entries_of(counted.emplace_back(name.substr(0, slash + 1))).end();
    }
  }
  if (counted.size() < groups + arrays) return std::nullopt;
  const Version version = newest_in(entries);
  if (version <= newer_than) return std::nullopt;
  return Arrival{version, {counted.begin(), counted.end()}};
}

std::optional<Clock::time_point> Store::first_expiry() const {
  const std::scoped_lock lock(mutex_);
  return tenures_.first_expiry();
}

std::vector<std::string> Store::expired_by(Clock::time_point time) const {
  const std::scoped_lock lock(mutex_);
  return tenures_.expired_by(time);
}

std::vector<std::string> Store::in_session(SessionId session) const {
  const std::scoped_lock lock(mutex_);
  return tenures_.in_session(session);
}

std::size_t Store::size() const {
  const std::scoped_lock lock(mutex_);
  return arrays_.size();
}

std::vector<Store::Resident> Store::coldest_on(DeviceId device) const {
  std::vector<Resident> residents;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, stored] : arrays_) {
      const auto& [type, buffer] = stored.array;
      if (buffer->device != device || buffer.use_count() > 1 || type.size_bytes() == 0) continue;
      residents.push_back({name, type.size_bytes(), buffer->last_use});
    }
  }
  std::ranges::sort(residents, {}, &Resident::last_use);
  return residents;
}

Store::Capture Store::capture() {
  Capture capture{gate_.close()};
  const std::scoped_lock lock(mutex_);
  capture.version = last_version_;
  capture.arrays.reserve(arrays_.size());
  for (const auto& [name, stored] : arrays_) {
    if (stored.tenure.session == 0) capture.arrays.emplace_back(name, stored);
  }
  capture.receipts = std::exchange(receipts_, {});
  gate_.reopen();
  return capture;
}

void Store::resume_from(Version version) {
  const std::scoped_lock lock(mutex_);
  last_version_ = std::max(last_version_, version);
  keeps_receipts_ = true;
}

Version Store::commit(Changes changes) noexcept {
  // Nodes move between maps, so nothing is allocated; and old arrays move out to here and to
  // `changes`, so their memory is freed after the lock.
  Arrays erased;
  const std::scoped_lock lock(mutex_);
  if (!changes.erased.empty() || !changes.written.empty()) ++commit_count_;
  for (const std::string& name : changes.erased) {
    const auto entry = arrays_.find(name);
    if (entry == arrays_.end()) continue;
    shortcuts_.remove(*entry);
    tenures_.remove(name, entry->second.tenure);
    erased.insert(erased.end(), arrays_.extract(entry));
  }
  Version version = 0;
  // The names come in order, so each is likely to belong just after the one before.
  auto next = arrays_.end();
  for (auto change = changes.written.begin(); change != changes.written.end();) {
    auto& [name, stored] = *change;
    if (stored.version == 0) {
      if (version == 0) version = next_version();
      stored.version = version;
    }
    stored.array.buffer->last_use = ++uses_;
    if (next == arrays_.end() || next->first < name) next = arrays_.lower_bound(name);
    if (next != arrays_.end() && next->first == name) {
      tenures_.remove(name, next->second.tenure);
      std::swap(next++->second, change++->second);
    } else {
      shortcuts_.add(*arrays_.insert(next, changes.written.extract(change++)));
    }
  }
  tenures_.merge(changes.tenures);
  if (changes.growth) array_share_.absorb(*changes.growth);
  array_share_.shrink_to(arrays_.size());
  if (!changes.receipts.all().empty()) {
    changes.receipts.stamp(version != 0 ? version : next_version());
    receipts_.append(std::move(changes.receipts));
  }
  return version;
}

/// Versions follow the clock, in microseconds, so that a restarted server does not repeat them.
Version Store::next_version() {
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  last_version_ = std::max(last_version_ + 1, static_cast<Version>(now.count()));
  return last_version_;
}

}  // namespace tensorhold
