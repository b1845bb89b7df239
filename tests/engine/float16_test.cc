#include "engine/cpu/float16.h"

#include <gtest/gtest.h>

#include <bit>
#include <cstdint>
#include <vector>

#include "engine/core/convert.h"

namespace tensorhold::testing {
namespace {

TEST(Float16s, EveryInstructionSetRoundsAsScalarCodeDoes) {
  // Every float whose last 12 bits are 0, which takes in the ties and NaNs, and both neighbours.
  std::vector<float> floats;
  for (std::uint32_t high = 0; high < 1U << 20U; ++high) {
    for (const std::uint32_t bits : {(high << 12U) - 1, high << 12U, (high << 12U) + 1})
      floats.push_back(std::bit_cast<float>(bits));
  }
  floats.insert(floats.end(), 11, 0.1F);  // A last vector that is not full.

  for (const cpu::Simd simd : {cpu::Simd::kBaseline, cpu::Simd::kAvx2, cpu::Simd::kAvx512}) {
    if (simd > cpu::best_simd()) continue;
    std::vector<Float16> halves(floats.size());
    cpu::round_all(simd, floats.data(), floats.size(), halves.data());
    for (std::size_t i = 0; i < floats.size(); ++i) {
      ASSERT_EQ(bits_of(halves[i]), bits_of(round_to<Float16>(floats[i])))
          << floats[i] << " with " << cpu::to_string(simd);
    }
  }
}

}  // namespace
}  // namespace tensorhold::testing
