// Random numbers as functions of a position and a seed. They use only operations that IEEE 754
// defines exactly, so every device draws the same bits.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>

#include "engine/ops/elementwise/function.h"

namespace tensorhold::functions {

struct RandomWords {
  std::uint64_t first;
  std::uint64_t second;
};

/// Philox4x32-10 (Salmon et al., 2011), with `position` in the low half of the counter.
TENSORHOLD_PORTABLE RandomWords philox(std::uint64_t position, std::uint64_t seed) {
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  const auto high = [](std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32U); };
  const auto join = [](std::uint64_t lower, std::uint64_t upper) { return lower | (upper << 32U); };
  RandomWords state{position, 0};
  TENSORHOLD_UNROLL
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * low(state.first);
    const std::uint64_t b = std::uint64_t{0xCD9E8D57} * low(state.second);
    state = {join(high(b) ^ high(state.first) ^ (low(seed) + (round * 0x9E3779B9)), low(b)),
             join(high(a) ^ high(state.second) ^ (high(seed) + (round * 0xBB67AE85)), low(a))};
  }
  return state;
}

/// In [0, 1).
TENSORHOLD_PORTABLE double unit_interval(std::uint64_t word) {
  return static_cast<double>(static_cast<std::int64_t>(word >> 11U)) * 0x1p-53;
}

/// For a normal, positive x.
TENSORHOLD_PORTABLE double reproducible_log(double x) {
  // x = 2^exponent * fraction, with the fraction between the roots of 1/2 and of 2.
  const auto bits = bits_as<std::int64_t>(x);
  const std::int64_t exponent = (bits - bits_as<std::int64_t>(std::numbers::sqrt2 / 2)) >> 52U;
  const auto fraction = bits_as<double>(bits - (exponent << 52U));
  const double ratio = (fraction - 1) / (fraction + 1);
  double series = 0;
  TENSORHOLD_UNROLL
  for (int k = 21; k >= 1; k -= 2) series = (2.0 / k) + (series * ratio * ratio);
  return (static_cast<double>(exponent) * std::numbers::ln2) + (ratio * series);
}

/// For |x| up to pi / 2.
TENSORHOLD_PORTABLE double reproducible_sin(double x) {
  double series = 1;
  TENSORHOLD_UNROLL
  for (int k = 20; k >= 2; k -= 2) series = 1 - (series * x * x * (1.0 / (k * (k + 1))));
  return x * series;
}

struct RandomBits : Lengthy {
  template <std::same_as<std::uint64_t> T>
  TENSORHOLD_PORTABLE T operator()(T position, T seed) const {
    return philox(position, seed).first;
  }
};

struct RandomUnit : Lengthy {
  template <std::same_as<std::uint64_t> T>
  TENSORHOLD_PORTABLE double operator()(T position, T seed) const {
    return unit_interval(philox(position, seed).first);
  }
};

/// The Box-Muller transform.
struct RandomNormal : Lengthy {
  template <std::same_as<std::uint64_t> T>
  TENSORHOLD_PORTABLE double operator()(T position, T seed) const {
    const RandomWords words = philox(position, seed);
    const double radius = std::sqrt(-2 * reproducible_log(1 - unit_interval(words.first)));
    return radius * reproducible_sin((unit_interval(words.second) - 0.5) * std::numbers::pi);
  }
};

/// Scales random bits to below y.
struct MultiplyHigh {
  template <std::same_as<std::uint64_t> T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return static_cast<T>((static_cast<__uint128_t>(x) * y) >> 64U);
  }
};

}  // namespace tensorhold::functions
