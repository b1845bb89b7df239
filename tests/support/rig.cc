#include "tests/support/rig.h"

#include <cstdlib>
#include <utility>

#include "engine/cpu/host.h"
#include "engine/cuda/gpus.h"

namespace tensorhold::testing {
namespace {

Gpus open_gpus(const Rig& rig) {
  switch (rig.hardware) {
    case Hardware::kSimulated: return Simulator({.gpu_count = rig.gpu_count}).open_gpus();
    case Hardware::kCuda:
      return cuda::open_gpus({.ordinals = {0}, .logical_devices = rig.gpu_count});
    case Hardware::kHost: break;
  }
  return {};
}

}  // namespace

std::vector<Rig> all_rigs() {
  std::vector<Rig> rigs = {
      {.name = "host_baseline", .hardware = Hardware::kHost, .simd = cpu::Simd::kBaseline},
      {.name = "host_avx2", .hardware = Hardware::kHost, .simd = cpu::Simd::kAvx2},
      {.name = "host_avx512", .hardware = Hardware::kHost, .simd = cpu::Simd::kAvx512},
  };
  for (const Hardware hardware : {Hardware::kSimulated, Hardware::kCuda}) {
    const std::string name = hardware == Hardware::kCuda ? "cuda" : "simulated";
    rigs.push_back({name + "_1", hardware, 1});
    rigs.push_back({name + "_4_full_links", hardware, 4, Links::kFull});
    rigs.push_back({name + "_4_partial_links", hardware, 4, Links::kPartial});
    rigs.push_back({name + "_4_no_links", hardware, 4, Links::kNone});
  }
  return rigs;
}

void RigTest::SetUp() {
  const Rig& rig = GetParam();
  if (rig.simd > cpu::best_simd()) GTEST_SKIP() << "this processor lacks " << to_string(rig.simd);
  Gpus gpus;
  try {
    gpus = open_gpus(rig);
  } catch (const Error& error) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets variables.
    ASSERT_EQ(std::getenv("TENSORHOLD_REQUIRE_GPU"), nullptr) << error.what();
    GTEST_SKIP() << "needs a GPU: " << error.what();
  }
  for (const auto& gpu : gpus.devices) workers_.push_back(gpu->name());
  if (workers_.empty()) workers_.emplace_back("cpu");

  MachineOptions options = rig.options;
  if (rig.links == Links::kNone) options.peer_links.emplace();
  if (rig.links == Links::kPartial) {
    options.peer_links = {{device(0), device(1)}, {device(2), device(3)}};
  }
  engine_ =
      std::make_unique<TestEngine>(cpu::open_host({.simd = rig.simd}), std::move(gpus), options);
}

}  // namespace tensorhold::testing
