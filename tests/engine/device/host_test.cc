#include "engine/cpu/host.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <vector>

#include "engine/core/byte_size.h"

namespace tensorhold::testing {
namespace {

std::ptrdiff_t count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(HostStream, StartsNoTeamWhileLimitedToOneCore) {
  constexpr int kTeam = 64;
  const auto host = cpu::open_host({.threads = kTeam});
  const auto stream = host->create_stream();
  const std::vector<std::byte> source(8 * kMiB, std::byte{7});
  std::vector<std::byte> copy(source.size());
  const std::ptrdiff_t before = count_threads();

  stream->limit_to(Cores::kOne);
  stream->enqueue(Copy{source.data(), copy.data(), copy.size()}, nullptr);
  stream->synchronize();
  EXPECT_EQ(copy, source);
  EXPECT_LT(count_threads() - before, kTeam / 2);  // gRPC may start a few of its own.
}

}  // namespace
}  // namespace tensorhold::testing
