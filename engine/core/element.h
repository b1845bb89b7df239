// The element types that C++ lacks. Their conversions have no branches, so that loops over them
// vectorise.
#pragma once

#include <concepts>
#include <cstdint>

#include "engine/core/portable.h"

namespace tensorhold {

/// A stored truth value. Unlike `bool`, it may hold any byte that a client sent.
struct Bool8 {
  std::uint8_t byte;
};

/// IEEE 754 binary16.
struct Float16 {
  std::uint16_t bits;
};

/// The upper half of a float.
struct BFloat16 {
  std::uint16_t bits;
};

template <class T>
concept HalfFloat = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

template <class T>
concept FloatElement = HalfFloat<T> || std::floating_point<T>;

TENSORHOLD_PORTABLE float to_float(BFloat16 value) {
  return bits_as<float>(std::uint32_t{value.bits} << 16U);
}

TENSORHOLD_PORTABLE float to_float(Float16 value) {
#ifdef __CUDA_ARCH__
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
#else
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  // The exponent's bias goes from 15 to 127; an exponent of all ones stays all ones.
  const std::uint32_t bias = magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
  return bits_as<float>(
      sign | (magnitude < 0x400U ? bits_as<std::uint32_t>(subnormal) : (magnitude << 13U) + bias));
#endif
}

/// Rounds to nearest, ties to even. Every NaN becomes the positive quiet NaN.
template <HalfFloat T>
TENSORHOLD_PORTABLE T round_to(float value) {
  const auto bits = bits_as<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  const bool was_nan = magnitude > 0x7F800000U;
  if constexpr (std::same_as<T, BFloat16>) {
    const std::uint32_t rounded = (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
    return {static_cast<std::uint16_t>(was_nan ? 0x7FC0U : rounded)};
  } else {
#ifdef __CUDA_ARCH__
    std::uint16_t rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
#else
    const std::uint32_t normal = (magnitude - 0x38000000U + 0xFFFU + ((bits >> 13U) & 1U)) >> 13U;
    // The last place of 0.5 is 2^-24, the spacing of float16's subnormals, so the addition rounds.
    const std::uint32_t subnormal =
        bits_as<std::uint32_t>(bits_as<float>(magnitude) + 0.5F) - bits_as<std::uint32_t>(0.5F);
    const std::uint32_t finite = magnitude < 0x38800000U ? subnormal : normal;
    const std::uint32_t rounded = ((bits >> 16U) & 0x8000U) | (finite < 0x7C00U ? finite : 0x7C00U);
#endif
    return {static_cast<std::uint16_t>(was_nan ? 0x7E00U : rounded)};
  }
}

/// False for every integer.
template <class T>
TENSORHOLD_PORTABLE bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// An element's value as the arithmetic type `To`.
template <class To, class From>
TENSORHOLD_PORTABLE To widen(From element) {
  if constexpr (HalfFloat<From>) {
    return static_cast<To>(to_float(element));
  } else if constexpr (std::same_as<From, Bool8>) {
    return static_cast<To>(element.byte != 0 ? 1 : 0);
  } else {
    return static_cast<To>(element);
  }
}

}  // namespace tensorhold
