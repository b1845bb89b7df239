// Functions that are exact on integers, which wrap and never trap.
#pragma once

#include <cmath>

#include "engine/ops/elementwise/function.h"

namespace tensorhold::functions {

struct Add {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return static_cast<T>(wrapping(x) + wrapping(y));
  }
};

struct Subtract {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return static_cast<T>(wrapping(x) - wrapping(y));
  }
};

struct Multiply {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return static_cast<T>(wrapping(x) * wrapping(y));
  }
};

struct Negative {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return static_cast<T>(-wrapping(x));
  }
};

/// Right for the most negative integer too.
template <Number T>
TENSORHOLD_PORTABLE auto magnitude(T x) {
  if constexpr (Real<T>) {
    return std::fabs(x);
  } else {
    return is_negative(x) ? -wrapping(x) : wrapping(x);
  }
}

struct Abs {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return static_cast<T>(magnitude(x));
  }
};

struct Sign {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    const auto sign = static_cast<T>((x > 0 ? 1 : 0) - (is_negative(x) ? 1 : 0));
    return is_nan(x) ? x : sign;
  }
};

struct Square {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return Multiply{}(x, x);
  }
};

struct Cube {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return Multiply{}(Square{}(x), x);
  }
};

struct OneMinus {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return Subtract{}(T{1}, x);
  }
};

struct TimesOneMinus {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return Multiply{}(x, OneMinus{}(x));
  }
};

struct SquaredDifference {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return Square{}(Subtract{}(x, y));
  }
};

struct Divide {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x / y;
  }
};

struct SafeDivide : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return y == 0 ? 0 : x / y;
  }
};

struct TruncDivide : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return std::trunc(x / y);
  }

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    if (y == 0) return 0;
    const auto quotient = static_cast<T>(magnitude(x) / magnitude(y));
    return is_negative(x) == is_negative(y) ? quotient : Negative{}(quotient);
  }
};

struct Reciprocal : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return 1 / x;
  }

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return magnitude(x) == 1 ? x : 0;
  }
};

struct Fmod : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return std::fmod(x, y);
  }

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return magnitude(y) <= 1 ? 0 : x % y;
  }
};

/// Whether a truncated quotient that leaves `rest` lies above the floor of the true one.
template <Number T>
TENSORHOLD_PORTABLE bool overshoots(T rest, T divisor) {
  return rest != 0 && is_negative(rest) != is_negative(divisor);
}

struct Remainder : Lengthy {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    const T rest = Fmod{}(x, y);
    if constexpr (Real<T>) {
      if (rest == 0) return std::copysign(rest, y);
    }
    return overshoots(rest, y) ? rest + y : rest;
  }
};

struct FloorDivide : Lengthy {
  /// Agrees with Remainder, which floor(x / y) does not: 1 over 0.1 is 9.
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    if (y == 0) return x / y;
    const T rest = std::fmod(x, y);
    const T nearly_whole = ((x - rest) / y) - (overshoots(rest, y) ? T{1} : T{0});
    if (nearly_whole == 0) return std::copysign(T{0}, x / y);
    const T below = std::floor(nearly_whole);
    return nearly_whole - below > T{0.5} ? below + 1 : below;
  }

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return TruncDivide{}(x, y) - (overshoots(Fmod{}(x, y), y) ? 1 : 0);
  }
};

struct IeeeRemainder : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    const T rest = std::remainder(x, y);
    return rest == 0 ? std::copysign(rest, x) : rest;
  }

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    if (y == 0) return 0;
    const auto below = magnitude(x) % magnitude(y);
    const auto above = magnitude(y) - below;
    const bool rounds_up =
        above < below || (above == below && magnitude(x) / magnitude(y) % 2 == 1);
    const auto rest = rounds_up ? -above : below;
    return static_cast<T>(is_negative(x) ? -rest : rest);
  }
};

struct Pow : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    if (y == 2) return x * x;
#ifdef __CUDA_ARCH__
    // CUDA's powf can miss a result that a float holds exactly.
    return static_cast<T>(std::pow(static_cast<double>(x), static_cast<double>(y)));
#else
    return std::pow(x, y);
#endif
  }

  /// A negative exponent gives the true power, truncated.
  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    T power = 1;
    T factor = is_negative(y) ? Reciprocal{}(x) : x;
    for (auto bits = magnitude(y); bits != 0; bits >>= 1U) {
      if (bits % 2 == 1) power = Multiply{}(power, factor);
      factor = Square{}(factor);
    }
    return power;
  }
};

struct PowDerivative : Lengthy {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    if constexpr (Whole<T>) {  // Here y - 1 could wrap to a large positive exponent.
      if (is_negative(y)) return Multiply{}(y, Pow{}(x, y) * Reciprocal{}(x));
    }
    return Multiply{}(y, Pow{}(x, Subtract{}(y, T{1})));
  }
};

/// A base for the functions that round, which have nothing to do for an integer.
struct Rounding {
  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return x;
  }
};

struct Round : Rounding {
  using Rounding::operator();

  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::rint(x);
  }
};

struct RoundHalfAway : Rounding {
  using Rounding::operator();

  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::round(x);
  }
};

struct Ceil : Rounding {
  using Rounding::operator();

  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::ceil(x);
  }
};

struct Floor : Rounding {
  using Rounding::operator();

  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::floor(x);
  }
};

struct Trunc : Rounding {
  using Rounding::operator();

  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::trunc(x);
  }
};

}  // namespace tensorhold::functions
