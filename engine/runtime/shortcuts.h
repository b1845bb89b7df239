#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

namespace tensorhold {

/// A cache of where the entries of a map are, by the hash of their names. Unlike a full hash table
/// it never grows, and so never fails or pauses. `Entry` is a pair of a name and a value.
template <class Entry>
class Shortcuts {
 public:
  /// `sets` is a power of two. Each holds two entries, so that few names displace one another.
  explicit Shortcuts(std::size_t sets) : sets_(sets) {}

  /// Null if the entry is not here, though the map may have it.
  const Entry* find(std::string_view name) const {
    for (const Entry* entry : sets_[index_of(name)]) {
      if (entry != nullptr && entry->first == name) return entry;
    }
    return nullptr;
  }

  /// For an entry that is not here.
  void add(const Entry& entry) noexcept {
    Set& set = sets_[index_of(entry.first)];
    set = {&entry, set[0] != nullptr ? set[0] : set[1]};
  }

  /// For every entry that leaves the map.
  void remove(const Entry& entry) noexcept {
    std::ranges::replace(sets_[index_of(entry.first)], &entry, nullptr);
  }

 private:
  using Set = std::array<const Entry*, 2>;

  std::size_t index_of(std::string_view name) const {
    return std::hash<std::string_view>{}(name) & (sets_.size() - 1);
  }

  std::vector<Set> sets_;
};

}  // namespace tensorhold
