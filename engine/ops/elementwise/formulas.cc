#include "engine/ops/elementwise/formulas.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <string_view>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::formulas {
namespace {

using namespace functions;

constexpr double kDefaultEpsilon = 1e-5;

Dtype unsigned_dtype(Dtype dtype) {
  return visit_width(size_of(dtype), []<class T>(std::type_identity<T>) { return dtype_of<T>(); });
}

/// |x|, in a dtype that holds it.
NodeId magnitude_of(Graph& graph, NodeId x) {
  const NodeId result = graph.apply(kIdOf<Abs>, x);
  const bool is_signed = kind_of(graph.dtype(x)) == DtypeKind::kSigned;
  return is_signed ? graph.cast(result, unsigned_dtype(graph.dtype(x))) : result;
}

NodeId is_close(Graph& graph, NodeId x, const Term& comparand, double epsilon) {
  if (!(epsilon >= 0)) reject("epsilon is {}, but must not be negative", epsilon);
  Dtype dtype = common_dtype(graph, std::to_array<Term>({x, comparand}));
  if (dtype == Dtype::kBool || overflows(comparand, dtype)) dtype = Dtype::kInt64;
  const NodeId a = graph.cast(x, dtype);
  const NodeId b = to_dtype(graph, comparand, dtype);
  const NodeId gap = graph.apply(kIdOf<Subtract>, graph.apply(kIdOf<Maximum>, a, b),
                                 graph.apply(kIdOf<Minimum>, a, b));
  const Dtype exact = is_float(dtype) ? dtype : unsigned_dtype(dtype);
  const NodeId is_near =
      graph.apply(kIdOf<LessEqual>, graph.cast(gap, exact), graph.constant(epsilon, exact));
  // Equal infinities are close, though their difference is NaN.
  return graph.apply(kIdOf<LogicalOr>, is_near, graph.apply(kIdOf<Equal>, a, b));
}

NodeId test(Graph& graph, NodeId x, const Term& comparand, const Attributes& attributes) {
  const std::string condition = get_text(attributes, "condition").value_or("close");
  if (condition == "nan") return graph.apply(kIdOf<IsNan>, x);
  if (condition == "infinite") return graph.apply(kIdOf<IsInf>, x);
  if (condition == "close" || condition == "not_close") {
    const NodeId close =
        is_close(graph, x, comparand, get_real(attributes, "epsilon").value_or(kDefaultEpsilon));
    return condition == "close" ? close : graph.apply(kIdOf<LogicalNot>, close);
  }
  for (const FunctionId id : {kIdOf<Less>, kIdOf<LessEqual>, kIdOf<Greater>, kIdOf<GreaterEqual>,
                              kIdOf<Equal>, kIdOf<NotEqual>}) {
    const std::string name(kFunctions.rows.at(id).name);
    if (condition == name) return apply_typed(graph, id, {x, comparand});
    if (condition == "abs_" + name && id != kIdOf<Equal> && id != kIdOf<NotEqual>) {
      return apply_typed(graph, id, {magnitude_of(graph, x), comparand});
    }
  }
  reject("there is no condition {}; there are {}", quote(condition), kConditions);
}

NodeId as_given(Graph& graph, const Term& term) {
  return to_dtype(graph, term, common_dtype(graph, std::span(&term, 1)));
}

NodeId choose(Graph& graph, NodeId condition, const Term& x, const Term& y) {
  const Dtype dtype = common_dtype(graph, std::array{x, y});
  return graph.select(condition, to_dtype(graph, x, dtype), to_dtype(graph, y, dtype));
}

}  // namespace

NodeId copy(const Arguments& arguments) {
  if (!arguments.target) return as_given(arguments.graph, arguments.inputs[0]);
  return to_dtype(arguments.graph, arguments.inputs[0], *arguments.target);
}

NodeId ones_like(const Arguments& arguments) {
  return arguments.graph.constant(true, common_dtype(arguments.graph, arguments.inputs));
}

NodeId cast(const Arguments& arguments) {
  const Dtype dtype = required(get_dtype(arguments.attributes), "dtype");
  return arguments.graph.cast(as_given(arguments.graph, arguments.inputs[0]), dtype);
}

NodeId clip(const Arguments& arguments) {
  Graph& graph = arguments.graph;
  const Dtype dtype = common_dtype(graph, arguments.inputs);
  NodeId result = to_dtype(graph, arguments.inputs[0], dtype);
  const auto limit = [&](FunctionId function, const Term& bound, bool is_low) {
    // A bound beyond the dtype's range on its own side limits nothing.
    if (overflows(bound, dtype) && overflows(bound, Dtype::kUint64) == is_low) return;
    result = graph.apply(function, result, to_dtype(graph, bound, dtype));
  };
  limit(kIdOf<Maximum>, arguments.inputs[1], true);
  limit(kIdOf<Minimum>, arguments.inputs[2], false);
  return result;
}

NodeId where(const Arguments& arguments) {
  const NodeId condition = to_dtype(arguments.graph, arguments.inputs[0], Dtype::kBool);
  return choose(arguments.graph, condition, arguments.inputs[1], arguments.inputs[2]);
}

NodeId compare_and_set(const Arguments& arguments) {
  Graph& graph = arguments.graph;
  const NodeId x = as_given(graph, arguments.inputs[0]);
  return choose(graph, test(graph, x, arguments.inputs[1], arguments.attributes),
                arguments.inputs[2], x);
}

}  // namespace tensorhold::formulas
