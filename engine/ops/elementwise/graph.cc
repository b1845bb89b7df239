#include "engine/ops/elementwise/graph.h"

#include <variant>

#include "engine/core/fail.h"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold {
namespace {

Dtype compute_dtype(Dtype dtype) {
  return visit_dtype(dtype,
                     []<class T>(std::type_identity<T>) { return dtype_of<ComputeType<T>>(); });
}

FunctionId conversion_to(Dtype dtype) {
  return visit_dtype(dtype,
                     []<class T>(std::type_identity<T>) { return kIdOf<functions::Convert<T>>; });
}

std::optional<Dtype> result_of(FunctionId function, Dtype operands) {
  const FunctionInfo::Form& form = kFunctions.rows.at(function).on(operands);
  return form.exists ? std::optional(form.result) : std::nullopt;
}

Scalar to_scalar(std::uint64_t bits, Dtype dtype) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> Scalar {
    using Wide = std::conditional_t<std::same_as<T, std::uint64_t>, T, std::int64_t>;
    return widen<std::conditional_t<FloatElement<T>, double, Wide>>(element_in<T>(bits));
  });
}

}  // namespace

NodeId Graph::add(Node added) {
  added.bound = bound_for(added);
  nodes_.push_back(added);
  return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId Graph::load(std::size_t source, Dtype dtype) {
  return add({StepKind::kLoad, dtype, source});
}

NodeId Graph::position(std::size_t source) {
  return add({StepKind::kPosition, Dtype::kUint64, source});
}

NodeId Graph::constant(const Scalar& value, Dtype dtype) {
  const auto to_bits = [&](auto number) { return convert_to_bits(dtype, +number); };
  return constant_from_bits(std::visit(to_bits, value), dtype);
}

NodeId Graph::constant_from_bits(std::uint64_t bits, Dtype dtype) {
  return add({std::nullopt, dtype, bits});
}

NodeId Graph::cast(NodeId x, Dtype dtype) {
  const Node from = node(x);
  if (from.dtype == dtype) return x;
  if (!from.kind) return constant(to_scalar(from.detail, from.dtype), dtype);
  const FunctionId conversion = conversion_to(dtype);
  if (!result_of(conversion, from.dtype)) x = cast(x, compute_dtype(from.dtype));
  return add({StepKind::kApply, dtype, conversion, {x}});
}

NodeId Graph::apply(FunctionId function, NodeId x, std::optional<NodeId> y) {
  const Dtype given = dtype(x);
  const Dtype computed = result_of(function, given) ? given : compute_dtype(given);
  const std::optional<Dtype> result = result_of(function, computed);
  if (!result) reject("does not apply to {}", to_string(given));

  const NodeId wide_x = cast(x, computed);
  if (y) y = y == x ? wide_x : cast(*y, computed);
  const NodeId applied = add({StepKind::kApply, *result, function, {wide_x, y}});
  return *result == computed ? cast(applied, given) : applied;
}

NodeId Graph::select(NodeId condition, NodeId x, NodeId y) {
  return add({StepKind::kSelect, dtype(x), 0, {x, y, condition}});
}

}  // namespace tensorhold
