// Plans the ops that treat a group as one model: clipping by its norm, and running sums.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"
#include "engine/ops/elementwise/formulas.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/running_sum.h"
#include "engine/runtime/tallies.h"

namespace tensorhold {
namespace {

/// Gives a result from each element of an array, whose name it is told, and from one number.
using Scaling = std::function<NodeId(Graph&, NodeId element, NodeId number, const Operand& array)>;

void plan_scaling(Workspace& workspace, const Call& call, const ArrayView& number,
                  const Scaling& formula) {
  std::map<DeviceId, ArrayView> numbers;
  for_each_job(workspace, call, [&](Job& job) {
    if (!numbers.contains(job.worker())) numbers.emplace(job.worker(), job.dense(number));
    const Operand& operand = job.call().inputs.front();
    const std::array sources = {job.dense(job.input(0)), numbers.at(job.worker())};
    Graph graph;
    const NodeId element = graph.load(0, sources[0].dtype);
    const NodeId value = formula(graph, element, graph.load(1, number.dtype), operand);
    const ArrayType type(graph.dtype(value), sources[0].shape());
    schedule_expression(
        workspace.schedule(), graph, value, sources,
        job.result_in_place(job.call().outputs.front(), type, Placement::on(job.worker())));
  });
}

void plan_clip_by_norm(Workspace& workspace, const Call& call) {
  const double most = required(get_real(call.attributes, "max_norm"), "max_norm");
  if (!(most >= 0)) reject("max_norm is {}, but must not be negative", most);
  plan_scaling(workspace, call, total_norm(workspace, call),
               [most](Graph& graph, NodeId element, NodeId norm, const Operand& /*array*/) {
                 return formulas::clipped_by_norm(graph, element, norm, most);
               });
}

/// Within these, no number of contributions makes a sum or a total overflow.
constexpr double kMaxWeight = 1e100;
constexpr double kMaxNorm = 1e150;

void check_apart(const Call& call) {
  const Operand& input = call.inputs.front();
  const Operand& output = call.outputs.front();
  if (!names_group(input) || !names_group(output) || !input.view().empty() ||
      !output.view().empty()) {
    reject("its input and its output must be whole groups, whose names end in '/'");
  }
  if (covers(*input.name(), *output.name()) || covers(*output.name(), *input.name())) {
    reject("{} and {} must be apart", quote(*input.name()), quote(*output.name()));
  }
}

/// The weights so far, added up; null if the group is missing.
const StoredArray* find_total(Transaction& transaction, const std::string& group) {
  const StoredArray* total = transaction.find(RunningSum(group).total);
  const bool is_sound = total != nullptr ? total->array.type == ArrayType(Dtype::kFloat64, {})
                                         : transaction.members(group).empty();
  if (!is_sound) reject("{} is not a running sum", quote(group));
  return total;
}

void keep_dtypes(Workspace& workspace, const std::string& model, const RunningSum& sum) {
  Transaction& transaction = workspace.transaction();
  for (const auto& [name, stored] : transaction.members(model)) {
    const Dtype dtype = stored->array.type.dtype();
    const Operand record = member_of(sum.dtypes, name.substr(model.size()));
    Transaction::Slot& slot = transaction.slot(*record.name());
    const DeviceArray& kept =
        slot.stored ? slot.stored->array : slot.replace(workspace.constant({{dtype, {0}}, {}}));
    if (const Dtype earlier = kept.type.dtype(); earlier != dtype) {
      reject("{} is {}, but was {} in earlier contributions", quote(name), to_string(dtype),
             to_string(earlier));
    }
    slot.rewrite();
  }
}

/// Every part of the sum is written, so that all have one version and one lifetime.
void record_weight(Workspace& workspace, const Call& call, const RunningSum& sum,
                   const Array& weight, Tenure tenure) {
  Transaction& transaction = workspace.transaction();
  const std::vector<std::string> earlier = transaction.expand(sum.weights);
  for (const std::string& name : earlier) transaction.slot(name).rewrite();

  std::size_t number = earlier.size();
  while (transaction.find(fmt::format("{}#{}", sum.weights, number)) != nullptr) ++number;
  const std::string contributor =
      get_text(call.attributes, "contributor").value_or(fmt::format("#{}", number));
  check_array_name(sum.weights + contributor);
  Transaction::Slot& slot = transaction.slot(sum.weights + contributor);
  if (slot.stored)
    fail(ErrorCode::kAlreadyExists, "{} has contributed already", quote(contributor));
  slot.stored = StoredArray{workspace.constant(weight), 0, tenure};
  slot.rewrite();
}

/// Refuses a model that would spoil a sum for everyone.
void require_summable(Workspace& workspace, const Call& call) {
  const Call model{call.inputs, {}, {}, call.placement, call.log};
  plan_op(RequireFiniteOp{}, workspace, model);
  const auto is_wide = [](Dtype dtype) { return dtype == Dtype::kFloat64; };
  inspect_tallies(workspace,
                  tally_inputs(workspace, model, Reduction::kRootSquares, Dtype::kFloat64, is_wide),
                  [](const std::string& label, const std::byte* norm) {
                    if (*reinterpret_cast<const double*>(norm) <= kMaxNorm) return;
                    reject("{} has a norm above {}, and could overflow the sum", label, kMaxNorm);
                  });
}

void plan_contribute(Workspace& workspace, const Call& call) {
  check_apart(call);
  const double weight = get_real(call.attributes, "weight").value_or(1);
  if (std::isnan(weight) || weight < 1 / kMaxWeight || weight > kMaxWeight) {
    reject("weight is {}, but must be positive and finite: from {} to {}", weight, 1 / kMaxWeight,
           kMaxWeight);
  }
  const std::string& name = *call.outputs.front().name();
  const RunningSum sum(name);
  const StoredArray* total = find_total(workspace.transaction(), name);
  // One worker must not decide when the contributions of others are deleted.
  if (total != nullptr && total->version != 0) workspace.transaction().fix_tenure(name);
  const Array weight_array = Array::of<double>({}, {weight});
  record_weight(workspace, call, sum, weight_array, total != nullptr ? total->tenure : Tenure{});
  keep_dtypes(workspace, *call.inputs.front().name(), sum);

  require_summable(workspace, call);
  const Operand sums(sum.sums);
  const Attributes weighted{{"weights", Reals{weight}}, {"dtype", "float64"}};
  plan_op(AcrossOp::kAccumulate, workspace,
          {call.inputs, {&sums, 1}, weighted, call.placement, call.log});

  // The total is on the host. Overwriting it there would forbid overwriting the sums on a GPU.
  const bool overwrites = std::exchange(workspace.policy().overwrites, false);
  const Operand term(weight_array);
  const Operand target(sum.total);
  RouteLog unreported;
  plan_op(AcrossOp::kAccumulate, workspace, {{&term, 1}, {&target, 1}, {}, {}, unreported});
  workspace.policy().overwrites = overwrites;
}

void plan_running_mean(Workspace& workspace, const Call& call) {
  check_apart(call);
  Transaction& transaction = workspace.transaction();
  const std::string& name = *call.inputs.front().name();
  if (find_total(transaction, name) == nullptr) fail_missing(name);
  const RunningSum sum(name);
  const Operand sums(sum.sums);
  plan_scaling(workspace, {{&sums, 1}, call.outputs, call.attributes, call.placement, call.log},
               ArrayView::of(transaction.read(sum.total).array),
               [&](Graph& graph, NodeId element, NodeId total, const Operand& array) {
                 const std::string record = sum.dtypes + array.name()->substr(sum.sums.size());
                 return formulas::quotient_as(graph, element, total,
                                              transaction.read(record).array.type.dtype());
               });
}

}  // namespace

void plan_op(ModelOp op, Workspace& workspace, const Call& call) {
  switch (op) {
    case ModelOp::kClipByNorm: return plan_clip_by_norm(workspace, call);
    case ModelOp::kContribute: return plan_contribute(workspace, call);
    case ModelOp::kRunningMean: return plan_running_mean(workspace, call);
  }
}

}  // namespace tensorhold
