#include "engine/runtime/name_set.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/core/name.h"

namespace tensorhold {

NameSet::NameSet(std::vector<std::string> names) {
  // Sorting puts whatever a group covers right behind it.
  std::ranges::sort(names);
  names_.reserve(names.size());
  for (std::string& name : names) {
    if (names_.empty() || !covers(names_.back(), name)) names_.push_back(std::move(name));
  }
}

bool NameSet::contains(std::string_view name) const {
  const auto after = std::ranges::upper_bound(names_, name, std::less<>{});
  return after != names_.begin() && covers(*std::prev(after), name);
}

bool NameSet::overlaps(std::string_view name) const {
  const auto after = std::ranges::upper_bound(names_, name, std::less<>{});
  return (after != names_.begin() && covers(*std::prev(after), name)) ||
         (after != names_.end() && covers(name, *after));
}

bool NameSet::overlaps(const NameSet& other) const {
  const bool is_smaller = names_.size() <= other.names_.size();
  const NameSet& smaller = is_smaller ? *this : other;
  const NameSet& larger = is_smaller ? other : *this;
  return std::ranges::any_of(smaller.names_,
                             [&](const std::string& name) { return larger.overlaps(name); });
}

}  // namespace tensorhold
