#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensorhold {

/// A set of array names, given as names and groups.
class NameSet {
 public:
  NameSet() = default;
  explicit NameSet(std::vector<std::string> names);

  /// Whether every array that `name` stands for is in the set.
  bool contains(std::string_view name) const;

  /// Whether some array name is in both sets.
  bool overlaps(const NameSet& other) const;
  bool overlaps(std::string_view name) const;

  /// Sorted, and none covers another.
  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

}  // namespace tensorhold
