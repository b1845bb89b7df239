// Functions that compare, choose, or work on bits.
#pragma once

#include <limits>

#include "engine/ops/elementwise/arithmetic.h"

namespace tensorhold::functions {

struct Equal {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x, T y) const {
    return x == y;
  }
};

struct NotEqual {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x, T y) const {
    return x != y;
  }
};

struct Less {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x, T y) const {
    return x < y;
  }
};

struct LessEqual {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x, T y) const {
    return x <= y;
  }
};

struct Greater {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x, T y) const {
    return x > y;
  }
};

struct GreaterEqual {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x, T y) const {
    return x >= y;
  }
};

struct IsNan {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x) const {
    return is_nan(x);
  }
};

struct IsInf {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()([[maybe_unused]] T x) const {
    if constexpr (Real<T>) {
      return magnitude(x) > std::numeric_limits<T>::max();
    } else {
      return false;
    }
  }
};

struct IsFinite {
  template <Number T>
  TENSORHOLD_PORTABLE bool operator()(T x) const {
    return Subtract{}(x, x) == 0;
  }
};

/// Of two zeros, 0.0 is the larger.
struct Maximum {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    const T larger = x > y || is_nan(x) ? x : y;
    return Real<T> && x == y ? bits_as<T>(bits_of(x) & bits_of(y)) : larger;
  }
};

struct Minimum {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    const T smaller = x < y || is_nan(x) ? x : y;
    return Real<T> && x == y ? bits_as<T>(bits_of(x) | bits_of(y)) : smaller;
  }
};

struct AbsMaximum {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return magnitude(x) > magnitude(y) || is_nan(x) ? x : y;
  }
};

struct AbsMinimum {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return magnitude(x) < magnitude(y) || is_nan(x) ? x : y;
  }
};

struct ReplaceNan {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return is_nan(x) ? y : x;
  }
};

struct LogicalAnd {
  TENSORHOLD_PORTABLE bool operator()(Bool8 x, Bool8 y) const { return x.byte * y.byte != 0; }
};

struct LogicalOr {
  TENSORHOLD_PORTABLE bool operator()(Bool8 x, Bool8 y) const { return (x.byte | y.byte) != 0; }
};

struct LogicalXor {
  TENSORHOLD_PORTABLE bool operator()(Bool8 x, Bool8 y) const {
    return (x.byte == 0) != (y.byte == 0);
  }
};

struct LogicalNot {
  TENSORHOLD_PORTABLE bool operator()(Bool8 x) const { return x.byte == 0; }
};

struct BitwiseAnd : LogicalAnd {
  using LogicalAnd::operator();

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x & y;
  }
};

struct BitwiseOr : LogicalOr {
  using LogicalOr::operator();

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x | y;
  }
};

struct BitwiseXor : LogicalXor {
  using LogicalXor::operator();

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x ^ y;
  }
};

struct BitwiseInvert : LogicalNot {
  using LogicalNot::operator();

  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return ~x;
  }
};

/// A count that is negative, or past the width, shifts every bit out.
struct LeftShift {
  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return wrapping(y) < 8 * sizeof(T) ? static_cast<T>(wrapping(x) << y) : 0;
  }
};

struct RightShift {
  template <Whole T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    const auto fill = static_cast<T>(is_negative(x) ? -1 : 0);
    return wrapping(y) < 8 * sizeof(T) ? x >> y : fill;
  }
};

}  // namespace tensorhold::functions
