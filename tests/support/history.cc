#include "tests/support/history.h"

#include <gtest/gtest.h>

#include <utility>

namespace tensorhold::testing {

void History::wrote(Version version, Effect effect) {
  const std::scoped_lock lock(mutex_);
  EXPECT_TRUE(version != 0 && writes_.emplace(version, std::move(effect)).second)
      << "a write has no version of its own";
}

void History::saw(Version version, std::string group, std::optional<Words> words) {
  const std::scoped_lock lock(mutex_);
  sightings_.emplace(version, std::pair(std::move(group), std::move(words)));
}

Version History::latest() const {
  const std::scoped_lock lock(mutex_);
  return writes_.empty() ? 0 : writes_.rbegin()->first;
}

std::size_t History::write_count() const {
  const std::scoped_lock lock(mutex_);
  return writes_.size();
}

void History::verify() const {
  const std::scoped_lock lock(mutex_);
  State state;
  auto write = writes_.begin();
  for (const auto& [version, sighting] : sightings_) {
    for (; write != writes_.end() && write->first <= version; ++write) write->second(state);
    const auto& [group, words] = sighting;
    const auto expected = state.find(group);
    ASSERT_TRUE(expected == state.end() ? !words : words == expected->second)
        << group << " was wrong after write " << std::distance(writes_.begin(), write);
  }
}

}  // namespace tensorhold::testing
