// Arrays of more than 2^31 elements, where a 32-bit index would go wrong.
#include <algorithm>

#include "tests/support/rig.h"

namespace tensorhold::testing {
namespace {

constexpr std::size_t kCount = (std::size_t{1} << 31U) + 12345;

/// Arrays repeat with this period, which divides no power of two.
constexpr std::size_t kPeriod = 1'000'003;

using Pattern = std::vector<std::uint8_t>;

template <class Element>
Pattern pattern_of(const Element& element) {
  Pattern pattern(kPeriod);
  for (std::size_t i = 0; i < kPeriod; ++i) pattern[i] = static_cast<std::uint8_t>(element(i));
  return pattern;
}

class Large : public RigTest {
 protected:
  void put(const std::string& name, const Pattern& pattern, const std::string& where) {
    Upload upload = engine().begin_upload({{name, {Dtype::kUint8, {kCount}}}}, {.device = where});
    for (std::size_t at = 0; at < kCount; at += kPeriod) {
      upload.write(std::as_bytes(std::span(pattern).first(std::min(kPeriod, kCount - at))));
    }
    engine().run(engine().finish_upload(std::move(upload)));
  }

  void expect_pattern(const std::string& name, const Pattern& expected) {
    Download download = engine().run(engine().download({name}));
    ASSERT_EQ(download.remaining(), kCount);
    Pattern buffer(kPeriod);
    while (download.remaining() > 0) {
      const auto piece = std::span(buffer).first(std::min(kPeriod, download.remaining()));
      download.read(std::as_writable_bytes(piece));
      ASSERT_TRUE(std::ranges::equal(piece, std::span(expected).first(piece.size())))
          << download.remaining() << " before the end";
    }
  }
};

TEST_P(Large, GoesUpIsAveragedAndComesBack) {
  put("a", pattern_of([](std::size_t i) { return i % 251; }), device(0));
  put("b", pattern_of([](std::size_t i) { return (i % 251) + (i % 3 * 2); }), device(1));
  engine().run_op({"average", {"a", "b"}, {"a"}});
  expect_pattern("a", pattern_of([](std::size_t i) { return (i % 251) + (i % 3); }));
}

INSTANTIATE_TEST_SUITE_P(
    On, Large,
    ::testing::Values(
        Rig{.name = "host", .hardware = Hardware::kHost, .options = {}},
        Rig{.name = "cuda_1", .hardware = Hardware::kCuda, .gpu_count = 1, .options = {}},
        Rig{.name = "cuda_2_no_links",
            .hardware = Hardware::kCuda,
            .gpu_count = 2,
            .links = Links::kNone,
            .options = {}}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tensorhold::testing
