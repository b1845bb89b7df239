#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <random>

#include "engine/core/portable.h"

namespace tensorhold {

/// A pseudo-random order of the numbers below `count`, in which each place is computed on its own.
///
/// It is a Feistel cipher on the next power of two, applied again until the result is in range.
/// The halves are added, since with exclusive-or every permutation would be even; and they have at
/// least four bits, since smaller ones mix too slowly for all orders to be equally likely.
class Permutation {
 public:
  Permutation(std::uint64_t count, std::uint64_t seed) : count_(count) {
    const auto bits =
        static_cast<unsigned>(std::bit_width(std::max<std::uint64_t>(count, 256) - 1));
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
    std::ranges::generate(keys_, std::mt19937_64(seed));  // The standard fixes its every output.
  }

  TENSORHOLD_PORTABLE std::uint64_t count() const { return count_; }

  /// The number at a place is `walk_into_range(encipher(place))`.
  TENSORHOLD_PORTABLE std::uint64_t encipher(std::uint64_t number) const {
    auto high = static_cast<std::uint32_t>(number >> low_bits_);
    auto low = static_cast<std::uint32_t>(number) & mask(low_bits_);
    TENSORHOLD_UNROLL
    for (unsigned round = 0; round < kRounds; round += 2) {
      high = (high + mix(low, keys_[round])) & mask(high_bits_);
      low = (low + mix(high, keys_[round + 1])) & mask(low_bits_);
    }
    return (std::uint64_t{high} << low_bits_) | low;
  }

  TENSORHOLD_PORTABLE std::uint64_t walk_into_range(std::uint64_t number) const {
    while (number >= count_) number = encipher(number);
    return number;
  }

 private:
  static constexpr unsigned kRounds = 16;

  TENSORHOLD_PORTABLE static std::uint32_t mask(unsigned bits) { return ~0U >> (32 - bits); }

  TENSORHOLD_PORTABLE static std::uint32_t mix(std::uint32_t half, std::uint64_t key) {
    std::uint32_t hash = (half ^ static_cast<std::uint32_t>(key)) * 0x85EBCA6BU;
    hash = ((hash ^ (hash >> 15U)) + static_cast<std::uint32_t>(key >> 32U)) * 0xC2B2AE35U;
    return hash ^ (hash >> 16U);
  }

  std::uint64_t count_;
  unsigned low_bits_;
  unsigned high_bits_;
  std::array<std::uint64_t, kRounds> keys_{};
};

}  // namespace tensorhold
