#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "tests/support/rig.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

/// Cuts `size` bytes at random places, and shuffles the parts.
std::vector<ByteRange> random_ranges(std::size_t size, std::mt19937_64& random) {
  std::vector<ByteRange> ranges;
  for (std::size_t at = 0; at < size; at = ranges.back().end()) {
    ranges.push_back({at, std::min<std::size_t>(size - at, 1 + (random() % 90'000))});
  }
  std::ranges::shuffle(ranges, random);
  return ranges;
}

/// As a socket would, which has some bytes or none.
void fill_in_pieces(Stripe& stripe, Bytes bytes, std::mt19937_64& random) {
  while (!bytes.empty()) {
    bytes = bytes.subspan(stripe.fill(bytes.size(), [&](const WritableTape& to) {
      const std::size_t size = random() % (to.size() + 1);
      to.copy_from(0, ReadableTape(bytes.first(size)));
      return size;
    }));
  }
}

class Stripes : public RigTest {};

TEST_P(Stripes, MoveAGroupInAnyOrderAndByEveryMeans) {
  std::mt19937_64 random(5);  // NOLINT(bugprone-random-generator-seed)
  std::vector<ArraySpec> specs;
  std::vector<std::byte> data;
  for (std::int64_t i = 10; i < 100; ++i) {
    const std::int64_t count = i % 30 == 0 ? 300'001 : (i % 7) * 37;
    const Array array = random_array({i % 2 == 0 ? Dtype::kUint8 : Dtype::kInt32, {count}}, random);
    specs.push_back({"g/" + std::to_string(i), array.type()});
    data.insert(data.end(), array.bytes().begin(), array.bytes().end());
  }
  const auto memory = engine().share_memory(data.size() + 1);
  const SharedRange shared(memory, {1, data.size()}, false);
  std::ranges::copy(data, shared.bytes().begin());

  Upload upload = engine().declare_upload(specs, {device(0), "g/"});
  upload.allocate();
  for (const ByteRange range : random_ranges(data.size(), random)) {
    Stripe stripe(upload.cargo(), range);
    const WritableBytes source = shared.bytes().subspan(range.offset, range.size);
    const ReadableTape tape(source);
    if (const auto means = random() % 4; means == 3) {
      fill_in_pieces(stripe, source, random);
    } else if (means > 0) {
      stripe.copy(source, memory->is_pinned() && means == 1);
    } else if (const std::optional<Stripe::Delivery> delivery = stripe.try_write(tape); !delivery) {
      stripe.write(tape);
    } else if (*delivery) {
      (*delivery)();
    }
    stripe.finish();
  }
  engine().run(engine().finish_upload(std::move(upload)));
  engine().run_op({.name = "move", .inputs = {"g/60"}, .device = "cpu"});

  std::ranges::fill(shared.bytes(), std::byte{0});
  const Download download = engine().run(engine().download({"g/"}));
  for (const ByteRange range : random_ranges(data.size(), random)) {
    EXPECT_FALSE(download.cargo()->completion().stop_requested());
    Stripe stripe(download.cargo(), range);
    const WritableBytes target = shared.bytes().subspan(range.offset, range.size);
    if (const auto means = random() % 3; means > 0) {
      stripe.copy(target, memory->is_pinned() && means == 1);
    } else {
      auto next = target.begin();
      for (const Loan& loan : stripe.lend(range.size))
        next = std::ranges::copy(loan.bytes, next).out;
    }
    stripe.finish();
  }
  EXPECT_TRUE(download.cargo()->completion().stop_requested());
  EXPECT_TRUE(std::ranges::equal(shared.bytes(), data));
}

TEST_P(Stripes, LendBytesThatLaterWritesLeaveAlone) {
  const Array ones = floats(std::vector<float>(1000, 1));
  engine().put("x", ones, device(0));
  const auto loans = Stripe(engine().run(engine().download({"x"})).cargo()).lend(4000);
  engine().run_op({"accumulate", {"x"}, {"x"}});
  EXPECT_TRUE(std::ranges::equal(loans.at(0).bytes, ones.bytes()));
}

INSTANTIATE_TEST_SUITE_P(On, Stripes, ::testing::ValuesIn(all_rigs()),
                         ::testing::PrintToStringParamName());

TEST(Coverage, AgreesWithAFlagForEachByte) {
  constexpr std::size_t kSize = 40;
  std::mt19937_64 random(6);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 200; ++trial) {
    Coverage coverage(kSize);
    std::string model(kSize, '.');
    std::vector<ByteRange> claims;
    for (int step = 0; step < 200; ++step) {
      const std::size_t offset = random() % (kSize + 1);
      const ByteRange range{offset, std::min<std::size_t>(random() % 6, kSize - offset)};
      const bool is_free = model.substr(offset, range.size) == std::string(range.size, '.');
      ASSERT_EQ(coverage.claim(range), is_free) << model;
      if (is_free) model.replace(offset, range.size, claims.emplace_back(range).size, 'c');

      if (claims.empty() || random() % 3 == 0) continue;
      std::swap(claims.back(), claims[random() % claims.size()]);
      const ByteRange ended = claims.back();
      claims.pop_back();
      const bool is_done = random() % 2 == 0;
      is_done ? coverage.complete(ended) : coverage.abandon(ended);
      model.replace(ended.offset, ended.size, ended.size, is_done ? 'd' : '.');

      const std::size_t start = std::min(model.find_first_not_of('d'), kSize);
      const ByteRange gap = coverage.first_gap().value_or(ByteRange{kSize, 0});
      ASSERT_EQ(std::pair(gap.offset, gap.end()),
                std::pair(start, std::min(model.find('d', start), kSize)));
    }
  }
}

TEST(Stripe, DoesNotCountIfItsDeviceFails) {
  const Simulator simulator({});
  TestEngine engine(simulator);
  const Array array = floats({1, 2});
  Upload upload = engine.declare_upload({{"x", array.type()}}, {"sim:0"});
  upload.allocate();
  simulator.fail_command_after(0);
  expect_error(ErrorCode::kUnavailable, "injected",
               [&] { Stripe(upload.cargo()).write(ReadableTape(array.bytes())); });
  expect_refusal("no stripe has moved the 8 at offset 0", [&] { upload.check_complete(); });
}

TEST(SharedMemory, LetsOneDownloadAtATimeWriteEachByte) {
  TestEngine engine;
  const auto memory = engine.share_memory(100);
  EXPECT_EQ(engine.memory_used(), 100U);
  {
    const SharedRange first(memory, {0, 50}, true);
    const SharedRange beside(memory, {50, 50}, true);
    expect_error(ErrorCode::kFailedPrecondition, "another download",
                 [&] { const SharedRange late(memory, {49, 1}, true); });
  }
  EXPECT_EQ(SharedRange(memory, {0, 100}, true).bytes().size(), 100U);
}

}  // namespace
}  // namespace tensorhold::testing
