// Converting one element to another dtype.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "engine/core/dtype.h"
#include "engine/core/element.h"
#include "engine/core/portable.h"

namespace tensorhold {

/// The unsigned integer of kSize bytes.
template <std::size_t kSize>
using Unsigned = std::conditional_t<
    kSize == 1, std::uint8_t,
    std::conditional_t<kSize == 2, std::uint16_t,
                       std::conditional_t<kSize == 4, std::uint32_t, std::uint64_t>>>;

/// Calls `visitor(std::type_identity<Unsigned<size>>{})`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
TENSORHOLD_PORTABLE decltype(auto) visit_width(std::size_t size, const Visitor& visitor) {
  switch (size) {
    case 1: return visitor(std::type_identity<std::uint8_t>{});
    case 2: return visitor(std::type_identity<std::uint16_t>{});
    case 4: return visitor(std::type_identity<std::uint32_t>{});
    default: return visitor(std::type_identity<std::uint64_t>{});
  }
}

template <class T>
TENSORHOLD_PORTABLE Unsigned<sizeof(T)> bits_of(T element) {
  return bits_as<Unsigned<sizeof(T)>>(element);
}

/// The element in the low bits of `bits`.
template <class T, std::unsigned_integral Bits>
TENSORHOLD_PORTABLE T element_in(Bits bits) {
  return bits_as<T>(static_cast<Unsigned<sizeof(T)>>(bits));
}

/// The bits of an element of an array whose elements take `width` bytes.
TENSORHOLD_PORTABLE std::uint64_t read_bits(const std::byte* array, std::size_t index,
                                            std::size_t width) {
  return visit_width(width, [&]<class Bits>(std::type_identity<Bits>) -> std::uint64_t {
    return reinterpret_cast<const Bits*>(array)[index];
  });
}

TENSORHOLD_PORTABLE void write_bits(std::byte* array, std::size_t index, std::size_t width,
                                    std::uint64_t bits) {
  visit_width(width, [&]<class Bits>(std::type_identity<Bits>) {
    reinterpret_cast<Bits*>(array)[index] = static_cast<Bits>(bits);
  });
}

/// Rounds toward zero, and sets the last bit if that lost anything. Rounding the result to 16 bits
/// then gives what rounding `value` would.
template <class From>
TENSORHOLD_PORTABLE float round_to_odd(From value) {
  if constexpr (std::same_as<From, float>) {
    return value;
  } else if constexpr (std::integral<From> && sizeof(From) == 8) {
    constexpr From kLost = 0x7FF;  // What a double may have no room for.
    const bool fits = static_cast<double>(value) < 0x1p53 && static_cast<double>(value) > -0x1p53;
    const From sticky = (value & ~kLost) | ((value & kLost) != 0 ? kLost + 1 : 0);
    return round_to_odd(static_cast<double>(fits ? value : sticky));
  } else {
    const auto exact = static_cast<double>(value);
    const auto nearest = static_cast<float>(exact);
    const bool is_past = exact < 0 ? nearest < exact : nearest > exact;
    const bool is_inexact = nearest < exact || nearest > exact;
    return bits_as<float>((bits_of(nearest) - (is_past ? 1U : 0U)) | (is_inexact ? 1U : 0U));
  }
}

/// Floats round once, to nearest even. From a float, integers truncate and saturate, with NaN as 0;
/// from an integer, they wrap.
template <class To, class From>
TENSORHOLD_PORTABLE To convert(From value) {
  if constexpr (HalfFloat<From>) {
    return convert<To>(to_float(value));
  } else if constexpr (std::same_as<From, Bool8>) {
    return convert<To>(widen<std::int32_t>(value));
  } else if constexpr (std::same_as<To, Bool8>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (HalfFloat<To>) {
    return round_to<To>(round_to_odd(value));
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    constexpr To kMin = std::numeric_limits<To>::min();
    constexpr To kMax = std::numeric_limits<To>::max();
    const bool is_inside = value > static_cast<From>(kMin) && value < static_cast<From>(kMax);
    const To bound = value > 0 ? kMax : kMin;
    const auto inside = static_cast<To>(is_inside ? value : 0);
    return is_inside || is_nan(value) ? inside : bound;
  } else {
    return static_cast<To>(value);
  }
}

/// The bits of `value` as an element of `dtype`.
template <class From>
TENSORHOLD_PORTABLE std::uint64_t convert_to_bits(Dtype dtype, From value) {
  return visit_dtype(dtype, [&]<class To>(std::type_identity<To>) -> std::uint64_t {
    return bits_of(convert<To>(value));
  });
}

}  // namespace tensorhold
