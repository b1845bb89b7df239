// The machines that case tables run on.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "engine/cpu/simd.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {

enum class Hardware : std::uint8_t { kHost, kSimulated, kCuda };

/// With kPartial, only the first two GPUs are linked, and the last two.
enum class Links : std::uint8_t { kFull, kPartial, kNone };

struct Rig {
  std::string name;
  Hardware hardware;
  int gpu_count = 0;
  Links links = Links::kFull;
  cpu::Simd simd = cpu::best_simd();
  MachineOptions options = TestEngine::fine_grained();
};

inline void PrintTo(const Rig& rig, std::ostream* out) { *out << rig.name; }

/// The host with each instruction set; and simulated GPUs and a real one, as one device and as four
/// with each kind of links.
std::vector<Rig> all_rigs();

/// Skips if this machine lacks the rig's hardware; with TENSORHOLD_REQUIRE_GPU set, a missing GPU
/// is a failure instead.
class RigTest : public ::testing::TestWithParam<Rig> {
 protected:
  void SetUp() override;

  TestEngine& engine() { return *engine_; }

  /// The rig's GPUs in turn, or the host if it has none.
  const std::string& device(std::size_t turn) const { return workers_[turn % workers_.size()]; }

 private:
  std::unique_ptr<TestEngine> engine_;
  std::vector<std::string> workers_;
};

}  // namespace tensorhold::testing
