#include "engine/runtime/combiner.h"

#include <cmath>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"

namespace tensorhold {
namespace {

std::size_t trimmed_count(const Call& call) {
  const double fraction = required(get_real(call.attributes, "fraction"), "fraction");
  const auto count = static_cast<double>(call.inputs.size());
  const double dropped = std::floor(fraction * count);
  if (std::isnan(fraction) || fraction < 0 || fraction > 0.5 || 2 * dropped >= count) {
    reject("fraction must be from 0 to 0.5, and leave some of the {} inputs, but is {}", count,
           fraction);
  }
  return static_cast<std::size_t>(dropped);
}

}  // namespace

Combiner::Combiner(AcrossOp op, const Call& call)
    : op_(op),
      propagates_(get_flag(call.attributes, "propagate")),
      new_dtype_(get_dtype(call.attributes)) {
  if (call.outputs.empty() && !propagates_) reject("needs an output, or propagate");
  if (op == AcrossOp::kMedian) dropped_ = (call.inputs.size() - 1) / 2;
  if (op == AcrossOp::kTrimmedMean) dropped_ = trimmed_count(call);
  weights_ =
      weights_or_ones(get_reals(call.attributes, "weights"), call.inputs.size() - (2 * dropped_));
}

const SumFormula& Combiner::formula(Dtype input, std::optional<Dtype> target) {
  const std::pair dtypes(input, target.value_or(new_dtype_.value_or(input)));
  if (new_dtype_ && *new_dtype_ != dtypes.second) {
    reject("dtype is {}, but the target is {}", to_string(*new_dtype_), to_string(dtypes.second));
  }
  if (const auto found = formulas_.find(dtypes); found != formulas_.end()) return found->second;
  return formulas_[dtypes] = accumulates() ? accumulate_formula(input, dtypes.second, weights_)
                                           : average_formula(input, weights_);
}

Command Combiner::command(const SumFormula& formula, std::size_t count,
                          std::span<const std::byte* const> sources,
                          std::span<std::byte* const> destinations) const {
  if (op_ == AcrossOp::kMedian || op_ == AcrossOp::kTrimmedMean) {
    return TrimmedMean{formula.rule,
                       count,
                       dropped_,
                       op_ == AcrossOp::kMedian,
                       {sources.begin(), sources.end()},
                       destinations.front()};
  }
  const std::size_t terms = formula.weights.size();
  WeightedSum sum{formula.rule,
                  count,
                  sources.size() > terms ? sources.back() : nullptr,
                  {},
                  {destinations.begin(), destinations.end()}};
  sum.terms.reserve(terms);
  for (std::size_t i = 0; i < terms; ++i) sum.terms.push_back({sources[i], formula.weights[i]});
  return sum;
}

}  // namespace tensorhold
