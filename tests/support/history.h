#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/array.h"

namespace tensorhold::testing {

/// The elements of a group's members, end to end.
using Words = std::vector<std::int32_t>;

/// What concurrent clients did and saw. Thread-safe.
class History {
 public:
  using State = std::map<std::string, Words>;
  using Effect = std::function<void(State&)>;

  /// For a write that succeeded.
  void wrote(Version version, Effect effect);

  /// Says what a group held once the writes up to `version` had happened, and no others.
  void saw(Version version, std::string group, std::optional<Words> words);

  /// The version of the latest write that has been reported.
  Version latest() const;
  std::size_t write_count() const;

  /// Fails the test unless the writes, in the order of their versions, explain all that was seen.
  void verify() const;

 private:
  mutable std::mutex mutex_;
  std::map<Version, Effect> writes_;
  std::multimap<Version, std::pair<std::string, std::optional<Words>>> sightings_;
};

}  // namespace tensorhold::testing
