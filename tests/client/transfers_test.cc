// Large transfers of the C++ client, by each way, to a simulated GPU.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/test_engine.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

struct Way {
  const char* name;
  ClientOptions options;
  bool can_pin = true;
};

class CppTransfers : public ::testing::TestWithParam<Way> {
 protected:
  static Array noise(std::int64_t size, unsigned seed) {
    std::mt19937_64 random(seed);
    return random_array({Dtype::kInt64, {size / 8}}, random);
  }

  std::size_t used_on_gpu() const { return engine.describe().devices.at(1).memory_used_bytes; }

  TestEngine engine{Simulator({.can_pin = GetParam().can_pin}), {}};
  Server server{engine, {.listen = {"127.0.0.1:0"}}};
  Client hold{server.address(), GetParam().options};
  const Array large = noise(13'000'000, 1);
};

TEST_P(CppTransfers, RoundTripAtEverySize) {
  for (const std::int64_t size : {0, 8, 40'000, 2 << 20, (2 << 20) + 8, 13'000'000}) {
    const Array array = noise(size, 2);
    hold.put("x", array);
    EXPECT_EQ(hold.get("x"), array);
    hold.remove({"x"});
    EXPECT_EQ(used_on_gpu(), 0U);
  }
}

TEST_P(CppTransfers, MoveArraysThatLieInAnAllocation) {
  const Allocation memory = hold.allocate(large.bytes().size());
  EXPECT_EQ(memory.is_shared(), GetParam().options.shared_memory);
  const std::span<std::int64_t> values = memory.values<std::int64_t>();
  std::ranges::copy(large.bytes(), memory.bytes().begin());
  const Group group{{"a", floats({1})},
                    {"b", Array::borrow(large.type().shape(), values)},
                    {"c", noise(5'000'000, 3)},
                    {"d", Array::borrow({7}, values.subspan(5, 7))}};
  hold.put_group("g/", group);
  EXPECT_EQ(hold.get_group("g/"), group);

  std::ranges::fill(values, 0);
  EXPECT_EQ(hold.get("g/b", values).type, large.type());
  EXPECT_TRUE(std::ranges::equal(memory.bytes(), large.bytes()));
  hold.put_group("tied/", {{"a", large}, {"b", large}});
  std::ranges::fill(values, 0);
  hold.get(Query{"tied/"}, [&](const ArrayInfo& /*array*/) { return memory.bytes(); });
  EXPECT_TRUE(std::ranges::equal(memory.bytes(), large.bytes()));
  expect_refusal("its buffer holds float32", [&] { hold.get("g/b", memory.values<float>()); });
  expect_refusal("its buffer has 8", [&] { hold.get("g/b", values.first(1)); });
}

TEST_P(CppTransfers, StreamInOrderAndReadOneVersion) {
  const ArraySpec spec{"x", large.type()};
  std::size_t next = 0;
  hold.put(std::span(&spec, 1), [&](std::size_t offset, std::span<std::byte> buffer) {
    EXPECT_EQ(std::exchange(next, offset + buffer.size()), offset);
    std::ranges::copy(large.bytes().subspan(offset, buffer.size()), buffer.begin());
  });
  std::vector<std::byte> bytes(large.bytes().size());
  hold.get({"x"}, [&](std::span<const ArrayInfo>, const ByteReader& read) {
    read(std::span(bytes).first(3));
    hold.run("copy", {0}, {Operand("x").subscript({Ellipsis{}})});
    read(std::span(bytes).subspan(3));
  });
  EXPECT_TRUE(std::ranges::equal(bytes, large.bytes()));
  EXPECT_EQ(hold.get("x").values<std::int64_t>().back(), 0);
}

TEST_P(CppTransfers, LetGoOfADownloadThatIsLeftUnread) {
  hold.put("x", large);
  hold.get({"x"}, [](std::span<const ArrayInfo>, const ByteReader& read) {
    std::byte first{};
    read({&first, 1});
  });
  EXPECT_EQ(hold.get("x"), large);
  hold.remove({"x"});
  EXPECT_TRUE(eventually([&] { return used_on_gpu() == 0; }));
}

INSTANTIATE_TEST_SUITE_P(
    By, CppTransfers,
    ::testing::Values(Way{"one_express", {.connections = 1, .shared_memory = false}},
                      Way{"three_express", {.connections = 3, .shared_memory = false}},
                      Way{"one_grpc", {.connections = 1, .shared_memory = false, .express = false}},
                      Way{"three_grpc",
                          {.connections = 3, .shared_memory = false, .express = false}},
                      Way{"shared_memory", {.connections = 2}},
                      Way{"unpinned_shared_memory", {}, false}),
    [](const auto& way) { return way.param.name; });

TEST(CppAllocation, OutlivesItsServerAsOrdinaryMemory) {
  TestEngine engine;
  auto server = std::make_unique<Server>(engine, ServerOptions{.listen = {"127.0.0.1:0"}});
  const Client hold(server->address());
  const Allocation memory = hold.allocate(4 * kMiB);
  const std::span<int> values = memory.values<int>();
  std::iota(values.begin(), values.end(), 0);
  const Array array = Array::borrow({std::ssize(values)}, values);

  const ServerOptions again{.listen = server->addresses()};
  server.reset();
  EXPECT_EQ(engine.memory_used(), 0U);
  server = std::make_unique<Server>(engine, again);
  hold.put("x", array);
  EXPECT_EQ(hold.get("x").values<int>().back(), std::ssize(values) - 1);
}

}  // namespace
}  // namespace tensorhold::testing
