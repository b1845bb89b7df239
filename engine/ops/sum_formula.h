// The rules of `average` and `accumulate`: which dtypes and weights they take, and the formula that
// these come to.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/core/dtype.h"
#include "engine/ops/sum_arithmetic.h"

namespace tensorhold {

struct SumFormula {
  SumRule rule;
  /// One for each input, scaled to suit the accumulator.
  std::vector<double> weights;
};

/// The given weights, checked to be finite and one for each input; or else all ones.
std::vector<double> weights_or_ones(std::optional<std::vector<double>> given,
                                    std::size_t input_count);

SumFormula average_formula(Dtype dtype, std::vector<double> weights);

/// The sum starts from the target's content, and has the target's dtype.
SumFormula accumulate_formula(Dtype input, Dtype target, std::vector<double> weights);

}  // namespace tensorhold
