// What an elementwise function is.
//
// It is a struct whose call operator takes one or two elements of one type. Both backends compile
// it for each type that it accepts. Elements of the other dtypes are widened to their ComputeType
// first, and the result is rounded back; so most functions accept a Real, a Whole or any Number.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "engine/core/convert.h"
#include "engine/core/element.h"
#include "engine/core/portable.h"

namespace tensorhold {

template <class T>
concept Real = std::floating_point<T>;

template <class T>
concept Whole = std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t> ||
                std::same_as<T, std::uint64_t>;

template <class T>
concept Number = Real<T> || Whole<T>;

/// The narrowest Number that holds every value of T.
template <class T>
using ComputeType = std::conditional_t<
    Number<T>, T,
    std::conditional_t<HalfFloat<T>, float,
                       std::conditional_t<(sizeof(T) < 4), std::int32_t, std::int64_t>>>;

/// A base for functions of more than a few instructions, which a GPU calls instead of inlining.
struct Lengthy {};

template <class F, class T>
inline constexpr bool kIsLengthy = std::is_base_of_v<Lengthy, F>;

template <class F, class T>
concept UnaryOn = requires(F function, T x) { function(x); };

template <class F, class T>
concept BinaryOn = requires(F function, T x) { function(x, x); };

/// Calls a function of either arity, and gives its result as an element.
template <class F, class T>
  requires UnaryOn<F, T> || BinaryOn<F, T>
TENSORHOLD_PORTABLE auto call_function(T x, [[maybe_unused]] T y) {
  const auto as_element = [](auto result) {
    if constexpr (std::same_as<decltype(result), bool>) {
      return Bool8{static_cast<std::uint8_t>(result)};
    } else {
      return result;
    }
  };
  if constexpr (UnaryOn<F, T>) {
    return as_element(F{}(x));
  } else {
    return as_element(F{}(x, y));
  }
}

template <class F, class T>
using ResultOf = decltype(call_function<F>(T{}, T{}));

/// `x` in a type whose arithmetic wraps.
template <Number T>
TENSORHOLD_PORTABLE auto wrapping(T x) {
  if constexpr (Real<T>) {
    return x;
  } else {
    return static_cast<std::make_unsigned_t<T>>(x);
  }
}

template <Number T>
TENSORHOLD_PORTABLE bool is_negative([[maybe_unused]] T x) {
  if constexpr (std::is_signed_v<T>) {
    return x < 0;
  } else {
    return false;
  }
}

namespace functions {

/// Converts a Number to anything, or anything to its ComputeType. Other casts take two steps.
template <class To>
struct Convert {
  template <class From>
    requires(!std::same_as<From, To> && (Number<From> || std::same_as<ComputeType<From>, To>))
  TENSORHOLD_PORTABLE To operator()(From x) const {
    return convert<To>(x);
  }
};

}  // namespace functions

/// Only a float rounds to 16 bits directly.
template <HalfFloat To, class From>
inline constexpr bool kIsLengthy<functions::Convert<To>, From> = !std::same_as<From, float>;

}  // namespace tensorhold
