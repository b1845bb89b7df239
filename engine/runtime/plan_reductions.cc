// Plans the reductions, and `require_finite`.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/ops/sub_arrays.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/tallies.h"

namespace tensorhold {
namespace {

ReductionRule rule_for(ReduceOp op, Dtype input, double length, double ddof) {
  const Dtype real = is_float(input) ? input : Dtype::kFloat64;
  const Dtype whole = kind_of(input) == DtypeKind::kUnsigned ? Dtype::kUint64 : Dtype::kInt64;
  const Dtype total = is_float(input) ? input : whole;
  switch (op) {
    case ReduceOp::kSum: return {Reduction::kSum, input, total};
    case ReduceOp::kProd: return {Reduction::kProduct, input, total};
    case ReduceOp::kMean: return {Reduction::kSum, input, real, length};
    case ReduceOp::kVar: return {Reduction::kSquares, input, real, std::max(length - ddof, 0.0)};
    case ReduceOp::kStd:
      return {Reduction::kRootSquares, input, real, std::max(length - ddof, 0.0)};
    case ReduceOp::kNorm: return {Reduction::kRootSquares, input, real};
    case ReduceOp::kMin: return {Reduction::kMin, input, input};
    case ReduceOp::kMax: return {Reduction::kMax, input, input};
    case ReduceOp::kArgmin: return {Reduction::kArgMin, input, Dtype::kInt64};
    case ReduceOp::kArgmax: return {Reduction::kArgMax, input, Dtype::kInt64};
    case ReduceOp::kAny: return {Reduction::kAny, input, Dtype::kBool};
    case ReduceOp::kAll: return {Reduction::kAll, input, Dtype::kBool};
    case ReduceOp::kCountNonzero: break;
  }
  return {Reduction::kCountNonzero, input, Dtype::kInt64};
}

/// The command for reducing the sub-arrays of the input, without its destination. The input is
/// read where it lies if it is dense and its spanned axes are neighbours.
Reduce arrange(Job& job, const SubArrays& sub_arrays, const ReductionRule& rule) {
  const ArrayView& input = job.input(0);
  const Layout& layout = input.layout;
  std::size_t begin = 0;
  std::size_t end = 0;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (!sub_arrays.spans(axis) || layout.axes[axis].extent == 1) continue;
    if (begin == end) begin = axis;
    end = axis + 1;
  }
  const std::size_t length = sub_arrays.length();
  if (layout.is_dense() && length > 1 && layout.count_between(begin, end) == length) {
    return {rule,
            layout.count_between(0, begin),
            length,
            layout.count_between(end, layout.rank()),
            job.dense(input).data(),
            nullptr,
            nullptr};
  }
  const ArrayView lined_up = job.dense(input.with(transpose(layout, sub_arrays.order())));
  return {rule, sub_arrays.count(), length, 1, lined_up.data(), nullptr, nullptr};
}

void plan_reduction(ReduceOp op, Job& job) {
  const SubArrays sub_arrays(job.input(0).shape(), get_integers(job.attributes(), "axes"));
  const auto length = static_cast<double>(sub_arrays.length());
  const bool picks = op == ReduceOp::kMin || op == ReduceOp::kMax || op == ReduceOp::kArgmin ||
                     op == ReduceOp::kArgmax;
  if (picks && length == 0)
    reject("has no values to pick from in shape {}", to_string(sub_arrays.shape()));

  const ReductionRule rule =
      rule_for(op, job.input(0).dtype, length, get_real(job.attributes(), "ddof").value_or(0));
  const Shape shape = sub_arrays.outer_shape(get_flag(job.attributes(), "keepdims"));
  const ArrayView result = job.result(0, {rule.output, shape});
  if (result.count() == 0) return;

  Reduce reduce = arrange(job, sub_arrays, rule);
  if (op == ReduceOp::kVar || op == ReduceOp::kStd) {
    // Two passes, since the sum of the squares less the square of the sum loses its digits.
    const ArrayView means = job.scratch({Dtype::kFloat64, shape});
    Reduce mean = reduce;
    mean.rule = {Reduction::kSum, rule.input, Dtype::kFloat64, length};
    mean.destination = means.data();
    job.add(mean);
    reduce.centers = means.data<double>();
  }
  reduce.destination = result.data();
  job.add(reduce);
}

void plan_total_norm(Workspace& workspace, const Call& call) {
  if (!call.attributes.empty()) reject("takes no attributes for the norm of a whole group");
  const ArrayView norm = total_norm(workspace, call);
  plan_job(workspace, {{}, call.outputs, call.attributes, Placement::on(norm.device()), call.log},
           [&](Job& job) { job.set_result(0, norm); });
}

}  // namespace

void plan_op(ReduceOp op, Workspace& workspace, const Call& call) {
  if (op == ReduceOp::kNorm && names_group(call.inputs[0]) && !names_group(call.outputs[0])) {
    return plan_total_norm(workspace, call);
  }
  for_each_job(workspace, call, [op](Job& job) { plan_reduction(op, job); });
}

void plan_op(RequireFiniteOp /*op*/, Workspace& workspace, const Call& call) {
  const std::vector<Tallies> by_device =
      tally_inputs(workspace, call, Reduction::kCountNotFinite, Dtype::kInt64, is_float);
  inspect_tallies(workspace, by_device, [](const std::string& label, const std::byte* number) {
    const std::int64_t count = *reinterpret_cast<const std::int64_t*>(number);
    if (count > 0) reject("{} is not finite in {} of its elements", label, count);
  });
}

}  // namespace tensorhold
