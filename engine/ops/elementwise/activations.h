// The functions of neural networks.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "engine/ops/elementwise/logic.h"

namespace tensorhold::functions {

struct Sigmoid : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    const T small = std::exp(-std::fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
  }
};

struct Softplus : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x)));
  }
};

struct Gelu : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    constexpr T kLowest = std::numeric_limits<T>::lowest();  // Keeps -inf from giving NaN.
    constexpr T kRootHalf = std::numbers::sqrt2_v<T> / 2;
    return (x < kLowest ? kLowest : x) * (std::erfc(-x * kRootHalf) / 2);
  }
};

struct Elu : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x < 0 ? y * std::expm1(x) : x;
  }
};

struct EluDerivative : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x < 0 ? y * std::exp(x) : 1;
  }
};

struct LeakyRelu {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return is_negative(x) ? Multiply{}(y, x) : x;
  }
};

struct LeakyReluDerivative {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return is_negative(x) ? y : 1;
  }
};

struct Relu6 {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return Minimum{}(Maximum{}(x, y), T{6});
  }
};

struct UnitStep {
  template <Number T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return x > y ? 1 : 0;
  }
};

struct SmoothLabels {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return (x * (1 - y)) + (y / 2);
  }
};

}  // namespace tensorhold::functions
