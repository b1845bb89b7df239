#pragma once

#include <cstddef>
#include <map>
#include <utility>

#include "engine/ops/sum_formula.h"
#include "engine/runtime/groups.h"

namespace tensorhold {

/// Averages whole models. A model has hundreds of members, most of them small, so those whose
/// inputs all lie on one device are planned without the general machinery, and share a launch.
class GroupAverage {
 public:
  /// Whether the call is a plain average of whole groups into one.
  static bool suits(const Call& call);

  GroupAverage(Workspace& workspace, const Call& call, const Members& members)
      : workspace_(workspace), call_(call), members_(members) {}

  /// False if the member needs the general planner, which also reports any mistake in it.
  bool try_add(std::size_t member);

  void finish();

 private:
  const SumFormula& formula_for(Dtype dtype);

  Workspace& workspace_;
  const Call& call_;
  const Members& members_;
  std::map<Dtype, SumFormula> formulas_;
  std::map<std::pair<DeviceId, Accumulator>, SumBatch> batches_;
};

}  // namespace tensorhold
