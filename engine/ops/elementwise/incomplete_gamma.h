// The regularised incomplete gamma functions. Formulas are numbered as in NIST's Digital Library of
// Mathematical Functions.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "engine/core/portable.h"

namespace tensorhold {

/// P(a, x) and Q(a, x), which add up to 1.
struct GammaTails {
  double lower;
  double upper;
};

namespace gamma_detail {

/// From here on an expansion in 1/a is exact enough, and below it the loops end within kMaxTerms.
constexpr double kLargeShape = 5e4;
constexpr int kMaxTerms = 2500;
constexpr double kTolerance = 0x1p-53;
constexpr double kTwoPi = 2 * std::numbers::pi;

/// x/a - 1 - ln(x/a), without cancellation near x = a.
TENSORHOLD_PORTABLE double divergence(double a, double x) {
  const double excess = (x - a) / a;
  if (std::fabs(excess) > 0.25) return excess - std::log(x / a);
  double sum = 0;
  for (int k = 28; k >= 2; --k) sum = (1.0 / k) - (excess * sum);
  return excess * excess * sum;
}

/// x^a e^-x / Gamma(a + 1).
TENSORHOLD_PORTABLE double density(double a, double x) {
  if (a < 20) return std::exp((a * std::log(x)) - x) / std::tgamma(a + 1);
  const double r = 1 / (a * a);
  const double stirling =  // 5.11.1
      ((1.0 / 12) - (r * ((1.0 / 360) - (r * ((1.0 / 1260) - (r / 1680)))))) / a;
  return std::exp((-a * divergence(a, x)) - stirling) / std::sqrt(kTwoPi * a);
}

/// 8.7.1, for x below a + 1.
TENSORHOLD_PORTABLE double lower_by_series(double a, double x) {
  double term = 1;
  double sum = 1;
  for (int k = 1; k < kMaxTerms && term > sum * kTolerance; ++k) {
    term *= x / (a + k);
    sum += term;
  }
  return density(a, x) * sum;
}

/// The even part of 8.9.2, by Lentz's method, for x from a + 1 on.
TENSORHOLD_PORTABLE double upper_by_fraction(double a, double x) {
  double denominator = x + 1 - a;
  double fraction = denominator;
  double forward = denominator;
  double backward = 0;
  for (int k = 1; k < kMaxTerms; ++k) {
    const double numerator = k * (a - k);
    denominator += 2;
    forward = denominator + (numerator / forward);
    backward = 1 / (denominator + (numerator * backward));
    fraction *= forward * backward;
    if (std::fabs((forward * backward) - 1) <= 2 * kTolerance) break;
  }
  return a * density(a, x) / fraction;
}

/// Temme's uniform expansion, 8.12.3 to 8.12.14. Past |eta| = 0.2 its correction underflows.
TENSORHOLD_PORTABLE GammaTails by_expansion(double a, double x) {
  const double exponent = divergence(a, x);
  const double eta = std::copysign(std::sqrt(2 * exponent), x - a);
  const double c0 =
      (-1.0 / 3) +
      (eta * ((1.0 / 12) + (eta * ((-2.0 / 135) + (eta * ((1.0 / 864) + (eta / 2835)))))));
  const double c1 = (-1.0 / 540) + (eta * ((-1.0 / 288) + (eta / 378)));
  const double correction =
      std::fabs(eta) > 0.2 ? 0 : std::exp(-a * exponent) / std::sqrt(kTwoPi * a) * (c0 + (c1 / a));
  const double z = eta * std::sqrt(a / 2);
  return {(std::erfc(-z) / 2) - correction, (std::erfc(z) / 2) + correction};
}

}  // namespace gamma_detail

/// NaN for a negative argument, and where both are 0 or both infinite.
TENSORHOLD_OUT_OF_LINE GammaTails incomplete_gamma(double a, double x) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kMax = std::numeric_limits<double>::max();
  const bool is_all_below = a == 0 || x > kMax;
  const bool is_all_above = x == 0 || a > kMax;
  const bool is_defined = a >= 0 && x >= 0 && (a != x || !is_all_below);
  if (!is_defined) return {kNan, kNan};
  if (is_all_below) return {1, 0};
  if (is_all_above) return {0, 1};

  if (a >= gamma_detail::kLargeShape) return gamma_detail::by_expansion(a, x);
  if (x < a + 1) {
    const double lower = std::fmin(gamma_detail::lower_by_series(a, x), 1.0);
    return {lower, 1 - lower};
  }
  const double upper = gamma_detail::upper_by_fraction(a, x);
  return {1 - upper, upper};
}

}  // namespace tensorhold
