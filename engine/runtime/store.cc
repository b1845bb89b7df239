#include "engine/runtime/store.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace tensorhold {

Store::Shortcut& Store::shortcut_for(std::string_view name) const {
  return shortcuts_[std::hash<std::string_view>{}(name) & (shortcuts_.size() - 1)];
}

const StoredArray* Store::find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  Shortcut& shortcut = shortcut_for(name);
  if (shortcut == nullptr || shortcut->first != name) {
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) return nullptr;
    shortcut = &*found;
  }
  return &shortcut->second;
}

std::vector<NamedArray> Store::members(std::string_view group) const {
  std::string past(group);
  ++past.back();
  const std::scoped_lock lock(mutex_);
  std::vector<NamedArray> found;
  for (auto it = arrays_.lower_bound(group), end = arrays_.lower_bound(past); it != end; ++it) {
    found.push_back({it->first, &it->second});
  }
  return found;
}

std::vector<ArrayInfo> Store::list(std::string_view prefix, std::string_view after,
                                   std::size_t limit) const {
  const std::scoped_lock lock(mutex_);
  std::vector<ArrayInfo> page;
  for (auto it = after < prefix ? arrays_.lower_bound(prefix) : arrays_.upper_bound(after);
       it != arrays_.end() && it->first.starts_with(prefix) && page.size() < limit; ++it) {
    const auto& [name, stored] = *it;
    page.push_back({name, stored.array.type, stored.version, machine_.name(stored.array.device())});
  }
  return page;
}

std::size_t Store::size() const {
  const std::scoped_lock lock(mutex_);
  return arrays_.size();
}

Version Store::commit(Changes changes) noexcept {
  // Nodes move between maps, so nothing is allocated; and the arrays that are replaced move out to
  // here, so their memory is freed after the lock.
  Arrays replaced;
  const std::scoped_lock lock(mutex_);
  Version version = 0;
  for (const std::string& name : changes.erased) {
    shortcut_for(name) = nullptr;
    replaced.insert(replaced.end(), arrays_.extract(name));
  }
  // The names come in order, so each is likely to belong just after the one before.
  auto next = arrays_.end();
  while (!changes.written.empty()) {
    auto node = changes.written.extract(changes.written.begin());
    if (node.mapped().version == 0) {
      if (version == 0) version = next_version();
      node.mapped().version = version;
    }
    if (next == arrays_.end() || next->first < node.key()) next = arrays_.lower_bound(node.key());
    if (next != arrays_.end() && next->first == node.key()) {
      replaced.insert(replaced.end(), arrays_.extract(next++));
    }
    const auto entry = arrays_.insert(next, std::move(node));
    shortcut_for(entry->first) = &*entry;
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
