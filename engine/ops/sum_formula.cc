#include "engine/ops/sum_formula.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

/// Whole-number weights total at most 2^62, so a sum of 64-bit integers fits in 128 bits.
constexpr int kWholeWeightBits = 62;

/// Up to this total of weights, a sum of 32-bit integers stays where float64 rounds it exactly.
constexpr double kMaxWeightInFloat64 = 0x1p18;

Accumulator accumulator_for(Dtype result) {
  if (is_float(result)) {
    return size_of(result) == 2 ? Accumulator::kFloat32 : Accumulator::kFloat64;
  }
  return size_of(result) == 8 ? Accumulator::kInt128 : Accumulator::kFloat64;
}

double total_magnitude(const std::vector<double>& weights) {
  return std::accumulate(weights.begin(), weights.end(), 0.0,
                         [](double total, double weight) { return total + std::abs(weight); });
}

/// Multiplies by 2^exponent, which changes no digit.
void scale(std::vector<double>& weights, int exponent) {
  for (double& weight : weights) weight = std::ldexp(weight, exponent);
}

/// Scales weights to the smallest whole numbers that keep their ratios, to 62 bits of their total.
void make_whole(std::vector<double>& weights) {
  scale(weights, kWholeWeightBits - 1 - std::ilogb(total_magnitude(weights)));
  std::uint64_t used_bits = 0;
  for (double& weight : weights) {
    weight = std::nearbyint(weight);
    used_bits |= static_cast<std::uint64_t>(std::abs(weight));
  }
  scale(weights, -std::countr_zero(used_bits));
}

}  // namespace

std::vector<double> weights_or_ones(std::optional<std::vector<double>> given,
                                    std::size_t input_count) {
  std::vector<double> weights = given ? std::move(*given) : std::vector<double>(input_count, 1.0);
  if (weights.size() != input_count) {
    reject("needs one weight for each of its {} inputs, but got {}", input_count, weights.size());
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights[i])) reject("weight {} is {}, but must be finite", i, weights[i]);
  }
  return weights;
}

SumFormula average_formula(Dtype dtype, std::vector<double> weights) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] < 0) reject("weight {} is {}, but must not be negative", i, weights[i]);
  }
  const double largest = std::ranges::max(weights);
  if (largest == 0) reject("the weights are all zero, but their sum must be positive");
  // Only the ratios matter, so extreme weights are brought near 1, where their size cannot
  // overflow or underflow the sum.
  if (largest > 0x1p40 || largest < 0x1p-40) scale(weights, -std::ilogb(largest));

  SumRule rule{
      .input = dtype, .output = dtype, .accumulator = accumulator_for(dtype), .start = -0.0};
  if (rule.accumulator == Accumulator::kInt128) {
    make_whole(weights);
    rule.whole_divisor = 0;
    for (const double weight : weights) rule.whole_divisor += static_cast<std::int64_t>(weight);
  } else {
    rule.divisor = total_magnitude(weights);
  }
  return {rule, std::move(weights)};
}

SumFormula accumulate_formula(Dtype input, Dtype target, std::vector<double> weights) {
  if (promote(input, target) != target) {
    reject("the target is {}, which cannot hold {} inputs", to_string(target), to_string(input));
  }
  SumRule rule{.input = input, .output = target, .accumulator = accumulator_for(target)};
  const double total = total_magnitude(weights);
  if (!is_float(target) && total > kMaxWeightInFloat64) {
    rule.accumulator = Accumulator::kInt128;
  }
  if ((rule.accumulator == Accumulator::kFloat32 && total > std::numeric_limits<float>::max()) ||
      (rule.accumulator == Accumulator::kInt128 && total >= std::ldexp(1, kWholeWeightBits - 1))) {
    reject("the weights total {}, too much for a target of {}", total, to_string(target));
  }
  if (rule.accumulator == Accumulator::kInt128) {
    // The target's own weight of 1 is scaled with the rest, and becomes the divisor.
    weights.push_back(1);
    make_whole(weights);
    rule.whole_divisor = static_cast<std::int64_t>(weights.back());
    weights.pop_back();
  }
  return {rule, std::move(weights)};
}

}  // namespace tensorhold
