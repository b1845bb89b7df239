#include "engine/runtime/group_average.h"

#include <algorithm>

#include "engine/ops/attributes.h"

namespace tensorhold {

bool GroupAverage::suits(const Call& call) {
  const auto is_whole = [](const Operand& operand) { return operand.view().empty(); };
  return call.outputs.size() == 1 && is_whole(call.outputs.front()) &&
         std::ranges::all_of(call.inputs, is_whole) && !get_flag(call.attributes, "propagate");
}

bool GroupAverage::try_add(std::size_t member) {
  const DeviceArray& first = members_.array(0, member)->array;
  const DeviceId device = first.device();
  if (call_.placement.device.value_or(device) != device || !workspace_.policy().uses_gpus ||
      first.type.element_count() == 0) {
    return false;
  }
  const SumFormula& formula = formula_for(first.type.dtype());
  WeightedSum sum{formula.rule, first.type.element_count(), nullptr, {}, {}};
  sum.terms.reserve(call_.inputs.size());
  for (std::size_t i = 0; i < call_.inputs.size(); ++i) {
    const DeviceArray& input = members_.array(i, member)->array;
    if (input.device() != device || input.buffer->damaged || input.type != first.type) return false;
    sum.terms.push_back({input.data(), formula.weights[i]});
  }

  const Operand output = member_of(call_.outputs.front(), members_.name(member));
  Transaction::Slot& slot = workspace_.transaction().slot(*output.name());
  sum.destinations = {
      workspace_.output(slot, first.type, Placement::on(device), Reuse::kIfFree).data()};
  batches_[{device, formula.rule.accumulator}].sums.push_back(std::move(sum));
  return true;
}

void GroupAverage::finish() {
  workspace_.schedule().barrier();
  for (auto& [kind, batch] : batches_) {
    call_.log.add(kind.first, Path::kLocal, 0);
    workspace_.schedule().add({kind.first}, std::move(batch));
  }
}

const SumFormula& GroupAverage::formula_for(Dtype dtype) {
  if (const auto found = formulas_.find(dtype); found != formulas_.end()) return found->second;
  std::vector<double> weights =
      weights_or_ones(get_reals(call_.attributes, "weights"), call_.inputs.size());
  return formulas_.emplace(dtype, average_formula(dtype, std::move(weights))).first->second;
}

}  // namespace tensorhold
