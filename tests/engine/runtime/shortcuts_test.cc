#include "engine/runtime/shortcuts.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>

namespace tensorhold::testing {
namespace {

using Numbers = std::map<std::string, int>;

TEST(Shortcuts, KeepTheLastTwoOfASetAndReuseAFreedPlace) {
  const Numbers::value_type a{"a", 1};
  const Numbers::value_type b{"b", 2};
  const Numbers::value_type c{"c", 3};
  Shortcuts<Numbers::value_type> shortcuts(1);
  for (const auto* entry : {&a, &b, &c}) shortcuts.add(*entry);
  EXPECT_EQ(shortcuts.find("a"), nullptr);
  EXPECT_EQ(shortcuts.find("b"), &b);
  EXPECT_EQ(shortcuts.find("c"), &c);

  shortcuts.remove(c);
  shortcuts.add(a);
  EXPECT_EQ(shortcuts.find("a"), &a);
  EXPECT_EQ(shortcuts.find("b"), &b);
  EXPECT_EQ(shortcuts.find("c"), nullptr);
}

TEST(Shortcuts, LeadOnlyToEntriesThatAreInTheMap) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Numbers numbers;
  Shortcuts<Numbers::value_type> shortcuts(4);
  for (int turn = 0; turn < 10'000; ++turn) {
    const std::string name = std::to_string(random() % 24);
    const auto* shortcut = shortcuts.find(name);
    const auto [entry, is_new] = numbers.emplace(name, turn);
    ASSERT_TRUE(shortcut == nullptr || (!is_new && shortcut == &*entry)) << turn;
    if (shortcut == nullptr) shortcuts.add(*entry);
    ASSERT_EQ(shortcuts.find(name), &*entry) << turn;
    if (random() % 3 != 0) continue;
    shortcuts.remove(*entry);
    numbers.erase(entry);
  }
}

}  // namespace
}  // namespace tensorhold::testing
