// Arrays of more than 2^31 elements, where a 32-bit index would go wrong.
#include <algorithm>
#include <limits>

#include "engine/core/allowance.h"
#include "tests/support/rig.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

constexpr std::size_t kLargeCount = (std::size_t{1} << 31U) + 12345;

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
    Upload upload =
        engine().declare_upload({{name, {Dtype::kUint8, {kLargeCount}}}}, {.device = where});
    upload.allocate();
    Stripe sent(upload.cargo());
    for (std::size_t at = 0; at < kLargeCount; at += kPeriod) {
      sent.write(ReadableTape(
          std::as_bytes(std::span(pattern).first(std::min(kPeriod, kLargeCount - at)))));
    }
    sent.finish();
    engine().run(engine().finish_upload(std::move(upload)));
  }

  void expect_pattern(const std::string& name, const Pattern& expected) {
    const Download opened = engine().run(engine().download({name}));
    Stripe download(opened.cargo());
    ASSERT_EQ(download.remaining(), kLargeCount);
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

Operand last(const char* name, std::int64_t count) {
  return Operand(name).subscript({Range{-count}});
}

/// Each kernel family, on an array of zeros that ends in 3, 1, 2.
class LargeOps : public RigTest {
 protected:
  void SetUp() override {
    if (usable_memory() < 60 * kGiB) GTEST_SKIP() << "needs a machine with 64 GB";
    RigTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    run({"full", {}, {"x"}, {{"shape", kSize}, {"fill_value", 0}, {"dtype", "uint8"}}});
    run({"copy", {Array::of<std::uint8_t>({3, 1, 2})}, {last("x", 3)}});
  }

  void run(Op op) {
    op.device = device(0);
    engine().run_op(std::move(op));
  }

  Values values(const Operand& operand) {
    run({"copy", {operand}, {"seen"}});
    return values_of(engine().get("seen"));
  }

  /// Of the output of an op.
  Values result(const char* op, std::vector<Operand> inputs, Attributes attributes = {}) {
    run({op, std::move(inputs), {"result"}, std::move(attributes)});
    return values("result");
  }

  /// The last four elements of the output "y", and its sum.
  Values ending(const char* op, std::vector<Operand> inputs, Attributes attributes = {}) {
    run({op, std::move(inputs), {"y"}, std::move(attributes)});
    Values found = values(Operand("y").reshape({-1}).subscript({Range{-4}}));
    found.push_back(result("sum", {"y"}).at(0));
    engine().run_op({"delete", {"y"}});
    return found;
  }

  static constexpr std::int64_t kRows = (1 << 25U) + 1;
  static constexpr std::int64_t kSize = kRows * 64;
  const Operand matrix = Operand("x").reshape({kRows, 64});
};

TEST_P(LargeOps, Elementwise) {
  EXPECT_EQ(ending("add", {"x", 1}), (Values{1, 4, 2, 3, kSize + 6}));
  EXPECT_EQ(ending("square", {matrix.transpose()}), (Values{0, 0, 0, 4, 14}));
  EXPECT_EQ(ending("multiply", {matrix, last("x", 64)}), (Values{0, 9, 1, 4, 14}));
  EXPECT_EQ(ending("median", {"x", "x", Operand("x").subscript({Range{.step = -1}})}),
            (Values{0, 3, 1, 2, 6}));
  run({"arange", {}, {"y"}, {{"stop", kSize}, {"dtype", "uint32"}}});
  EXPECT_EQ(values(last("y", 1)), Values{kSize - 1});
}

TEST_P(LargeOps, ReductionsAndProducts) {
  EXPECT_EQ(result("argmax", {"x"}), Values{kSize - 3});
  EXPECT_EQ(ending("max", {matrix}, {{"axes", 0}}), (Values{0, 3, 1, 2, 6}));
  EXPECT_EQ(ending("count_nonzero", {matrix}, {{"axes", 1}}), (Values{0, 0, 0, 3, 3}));
  EXPECT_EQ(ending("matmul", {matrix, last("x", 64)}), (Values{0, 0, 0, 14, 14}));
  run({"cast", {last("x", 64)}, {"real"}, {{"dtype", "float32"}}});
  EXPECT_EQ(ending("matmul", {matrix, "real"}), (Values{0, 0, 0, 14, 14}));
}

TEST_P(LargeOps, Layout) {
  EXPECT_EQ(ending("concat", {"x", last("x", 1)}), (Values{3, 1, 2, 2, 8}));
  EXPECT_EQ(ending("stack", {"x", "x"}, {{"axis", 1}}), (Values{1, 1, 2, 2, 12}));
  EXPECT_EQ(result("take", {"x", Array::of<std::int64_t>({kSize - 3, -1})}), (Values{3, 2}));
  EXPECT_EQ(ending("shuffle", {"x"}, {{"seed", 1}}).back(), 6);
}

TEST_P(LargeOps, Sorts) {
  EXPECT_EQ(ending("sort", {"x"}), (Values{0, 1, 2, 3, 6}));
  EXPECT_EQ(ending("sort", {matrix}, {{"axes", 1}}), (Values{0, 1, 2, 3, 6}));
  run({"argsort", {"x"}, {"y"}});
  EXPECT_EQ(values(last("y", 4)), (Values{kSize - 4, kSize - 2, kSize - 1, kSize - 3}));
  engine().run_op({"delete", {"y"}});
  run({"multiply", {"x", floats({-1})}, {"x"}});
  run({"copy", {0.0}, {Operand("x").subscript({-5})}});
  run({"sort", {"x"}, {"x"}});
  EXPECT_EQ(values(Operand("x").subscript({Range{0, 4}})), (Values{-3, -2, -1, 0}));
  run({"copy", {last("x", 3)}, {"zeros"}});
  EXPECT_EQ(engine().get("zeros"), floats({-0.0F, 0.0F, -0.0F}));
}

/// The formats end at 2^31 - 1 elements, which is past 2^31 bytes.
TEST_P(LargeOps, Compression) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
  run({"cast", {"x"}, {"x"}, {{"dtype", "float16"}}});
  expect_refusal("at most 2^31 - 1",
                 [&] { run({"encode_bitmap", {"x"}, {"code"}, {{"threshold", 2}}}); });
  run({"encode_threshold", {last("x", kMost)}, {"code"}, {{"threshold", 2}}});
  EXPECT_EQ(values(last("code", 2)), (Values{kMost - 2, kMost}));
  EXPECT_EQ(ending("decode_threshold", {"code"}), (Values{0, 2, 0, 2, 4}));
  run({"encode_bitmap", {last("x", kMost)}, {"code"}, {{"threshold", 2}}});
  EXPECT_EQ(ending("decode_bitmap", {"code"}), (Values{0, 2, 0, 2, 4}));
}

INSTANTIATE_TEST_SUITE_P(
    On, LargeOps,
    ::testing::Values(
        Rig{.name = "host", .hardware = Hardware::kHost, .options = {}},
        Rig{.name = "cuda_1", .hardware = Hardware::kCuda, .gpu_count = 1, .options = {}}),
    ::testing::PrintToStringParamName());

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
