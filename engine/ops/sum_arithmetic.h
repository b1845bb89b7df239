// The arithmetic of `average` and `accumulate` on one element. Both backends compile these
// functions, with fused multiply-add turned off, which is why every device gives the same bits.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "engine/core/dtype.h"
#include "engine/core/element.h"
#include "engine/core/portable.h"

namespace tensorhold {

using Int128 = __int128_t;

/// The type in which a sum runs.
enum class Accumulator : std::uint8_t { kFloat32, kFloat64, kInt128 };

/// The constants in `result = (start + weight[0] * x[0] + weight[1] * x[1] + ...) / divisor`.
struct SumRule {
  Dtype input;
  /// The dtype of the result, and of the array that the sum starts from, if there is one.
  Dtype output;
  Accumulator accumulator;
  /// Where the sum starts without such an array. -0.0 leaves every first term as it is.
  double start = 0;
  double divisor = 1;
  /// Takes the place of `divisor` with Accumulator::kInt128, whose weights are whole numbers.
  std::int64_t whole_divisor = 1;
};

/// Calls `visitor(std::type_identity<Sum>{})` with the type that `accumulator` stands for.
template <class Visitor>
void visit_accumulator(Accumulator accumulator, const Visitor& visitor) {
  switch (accumulator) {
    case Accumulator::kFloat32: return visitor(std::type_identity<float>{});
    case Accumulator::kFloat64: return visitor(std::type_identity<double>{});
    case Accumulator::kInt128: return visitor(std::type_identity<Int128>{});
  }
}

/// The type that the accumulator of a mean of elements of type T stands for.
template <class T>
using MeanAccumulator =
    std::conditional_t<HalfFloat<T>, float,
                       std::conditional_t<std::integral<T> && sizeof(T) == 8, Int128, double>>;

/// Whether a rule can add elements of type T in Sum. Kernels leave the other pairs out.
template <class Sum, class T>
inline constexpr bool kIsSummand =
    std::same_as<Sum, double> ||
    (std::same_as<Sum, float> ? HalfFloat<T> || sizeof(T) == 1 : !FloatElement<T>);

/// Whether a rule can round Sum to elements of type T.
template <class Sum, class T>
inline constexpr bool kIsSumResult =
    (std::same_as<Sum, float> && HalfFloat<T>) || (std::same_as<Sum, Int128> && !FloatElement<T>) ||
    (std::same_as<Sum, double> && !HalfFloat<T> && (std::floating_point<T> || sizeof(T) < 8));

/// A weight as a value of the accumulator.
template <class Sum>
TENSORHOLD_PORTABLE Sum as_sum(double weight) {
  if constexpr (std::floating_point<Sum>) {
    return static_cast<Sum>(weight);
  } else {
    return static_cast<std::int64_t>(weight);
  }
}

/// Starts a sum from `element`, which the division at the end must leave whole.
template <class Sum, class T>
TENSORHOLD_PORTABLE Sum start_sum(const SumRule& rule, T element) {
  if constexpr (std::floating_point<Sum>) {
    return widen<Sum>(element);
  } else {
    return widen<Sum>(element) * rule.whole_divisor;
  }
}

template <class Sum, class T>
TENSORHOLD_PORTABLE Sum add_term(Sum sum, Sum weight, T element) {
  return sum + (weight * widen<Sum>(element));
}

template <std::floating_point Sum>
TENSORHOLD_PORTABLE Sum divide_sum(const SumRule& rule, Sum sum) {
  return sum / static_cast<Sum>(rule.divisor);
}

/// Rounds half to even.
TENSORHOLD_PORTABLE Int128 divide_sum(const SumRule& rule, Int128 sum) {
  const Int128 magnitude = sum < 0 ? -sum : sum;
  Int128 quotient = magnitude / rule.whole_divisor;
  const Int128 excess = (2 * (magnitude - (quotient * rule.whole_divisor))) - rule.whole_divisor;
  if (excess > 0 || (excess == 0 && quotient % 2 != 0)) ++quotient;
  return sum < 0 ? -quotient : quotient;
}

/// Whether divide_sum would change anything.
TENSORHOLD_PORTABLE bool divides(const SumRule& rule) {
  return rule.divisor != 1 || rule.whole_divisor != 1;
}

/// Rounds a finished sum to its dtype, half to even. Integers wrap. Processors disagree on the
/// sign and payload of a computed NaN, so every NaN becomes the positive quiet one.
template <class T, class Sum>
TENSORHOLD_PORTABLE T round_sum(Sum sum) {
  if constexpr (HalfFloat<T>) {
    return round_to<T>(sum);
  } else if constexpr (std::floating_point<T>) {
    const auto rounded = static_cast<T>(sum);
    return is_nan(rounded) ? static_cast<T>(__builtin_nan("")) : rounded;
  } else if constexpr (std::floating_point<Sum>) {
    // Adding this to a number below 2^51 leaves the nearest integer in the low bits.
    constexpr double kShift = 0x1.8p52;
    return round_sum<T>(bits_as<std::int64_t>(sum + kShift) - bits_as<std::int64_t>(kShift));
  } else if constexpr (std::same_as<T, Bool8>) {
    return {static_cast<std::uint8_t>(sum != 0)};
  } else {
    return static_cast<T>(sum);
  }
}

}  // namespace tensorhold
