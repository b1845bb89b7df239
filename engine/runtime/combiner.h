#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "engine/ops/op_table.h"
#include "engine/ops/sum_formula.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// The arithmetic of one op across arrays, wherever its operands lie.
class Combiner {
 public:
  /// Refuses attributes that suit no dtype.
  Combiner(AcrossOp op, const Call& call);

  /// Whether the result starts from the output's value, which then is a source after the inputs.
  bool accumulates() const { return op_ == AcrossOp::kAccumulate; }

  /// Whether the result also goes to every input.
  bool propagates() const { return propagates_; }

  /// For inputs of a dtype, and the target that they are added to, if that exists.
  const SumFormula& formula(Dtype input, std::optional<Dtype> target);

  /// As for Sweep::MakeCommand.
  Command command(const SumFormula& formula, std::size_t count,
                  std::span<const std::byte* const> sources,
                  std::span<std::byte* const> destinations) const;

 private:
  AcrossOp op_;
  bool propagates_;
  /// For a missing target.
  std::optional<Dtype> new_dtype_;
  /// At each end, by a median or a trimmed mean.
  std::size_t dropped_ = 0;
  /// For the inputs that are kept.
  std::vector<double> weights_;
  std::map<std::pair<Dtype, Dtype>, SumFormula> formulas_;
};

}  // namespace tensorhold
