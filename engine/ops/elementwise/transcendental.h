// Roots, exponentials, logarithms and trigonometry. Their last bits may differ between devices.
#pragma once

#include <cmath>

#include "engine/ops/elementwise/function.h"
#include "engine/ops/elementwise/incomplete_gamma.h"

namespace tensorhold::functions {

struct Sqrt : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::sqrt(x);
  }
};

struct Rsqrt : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return 1 / std::sqrt(x);
  }
};

struct Exp : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::exp(x);
  }
};

struct Expm1 : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::expm1(x);
  }
};

struct Log : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::log(x);
  }
};

struct Log1p : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::log1p(x);
  }
};

struct LogBase : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return std::log(x) / std::log(y);
  }
};

struct Sin : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::sin(x);
  }
};

struct Cos : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::cos(x);
  }
};

struct Tan : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::tan(x);
  }
};

struct Atan2 : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return std::atan2(x, y);
  }
};

struct Tanh : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::tanh(x);
  }
};

struct Erf : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x) const {
    return std::erf(x);
  }
};

struct Igamma : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return static_cast<T>(incomplete_gamma(x, y).lower);
  }
};

struct Igammac : Lengthy {
  template <Real T>
  TENSORHOLD_PORTABLE T operator()(T x, T y) const {
    return static_cast<T>(incomplete_gamma(x, y).upper);
  }
};

}  // namespace tensorhold::functions
