#include "engine/core/copier.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace tensorhold::testing {
namespace {

TEST(Copier, WritesJustItsBytesAtAnyAlignment) {
  std::vector<std::byte> source(2200);
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(1 + (i % 251));
  for (const bool bypasses_cache : {false, true}) {
    for (const std::size_t size : {0, 1, 255, 256, 257, 319, 320, 2048, 2111}) {
      for (std::size_t offset = 0; offset < 64; ++offset) {
        const std::byte* from = source.data() + (offset * 5 % 64);
        std::vector<std::byte> copied(size + 128);
        std::vector<std::byte> expected = copied;
        std::copy_n(from, size, expected.data() + offset);
        Copier(bypasses_cache).copy(copied.data() + offset, from, size);
        ASSERT_EQ(copied, expected) << size << " bytes at " << offset;
      }
    }
  }
}

}  // namespace
}  // namespace tensorhold::testing
