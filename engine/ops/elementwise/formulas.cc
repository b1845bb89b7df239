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

NodeId as_given(Graph& graph, const Term& term) {
  return to_dtype(graph, term, common_dtype(graph, std::span(&term, 1)));
}

/// |x|, in a dtype that holds it.
NodeId magnitude_of(Graph& graph, NodeId x) {
  const NodeId result = graph.apply(kIdOf<Abs>, x);
  const bool is_signed = kind_of(graph.dtype(x)) == DtypeKind::kSigned;
  return is_signed ? graph.cast(result, unsigned_dtype(graph.dtype(x))) : result;
}

/// For operands of one dtype.
NodeId is_within(Graph& graph, NodeId a, NodeId b, double epsilon) {
  const NodeId gap = graph.apply(kIdOf<Subtract>, graph.apply(kIdOf<Maximum>, a, b),
                                 graph.apply(kIdOf<Minimum>, a, b));
  const Dtype exact = is_float(graph.dtype(a)) ? graph.dtype(a) : unsigned_dtype(graph.dtype(a));
  return graph.apply(kIdOf<LessEqual>, graph.cast(gap, exact), graph.constant(epsilon, exact));
}

NodeId is_close(Graph& graph, NodeId x, const Term& comparand, double epsilon) {
  if (!(epsilon >= 0)) reject("epsilon is {}, but must not be negative", epsilon);
  const auto within_as = [&](Dtype dtype, NodeId other) {
    return is_within(graph, graph.cast(x, dtype), graph.cast(other, dtype), epsilon);
  };
  const NodeId given = as_given(graph, comparand);
  if (is_float(graph.dtype(x)) || is_float(graph.dtype(given))) {
    const Dtype dtype = common_dtype(graph, std::to_array<Term>({x, comparand}));
    const NodeId other = to_dtype(graph, comparand, dtype);
    // Equal infinities are close, though their difference is NaN.
    return graph.apply(kIdOf<LogicalOr>, within_as(dtype, other),
                       graph.apply(kIdOf<Equal>, graph.cast(x, dtype), other));
  }
  if (const Dtype dtype = promote(graph.dtype(x), graph.dtype(given)); !is_float(dtype)) {
    return within_as(dtype == Dtype::kBool ? Dtype::kInt8 : dtype, given);
  }
  // One is a uint64. Across 0, the two are close only if both are small enough for a float64.
  const NodeId signed_one = graph.dtype(x) == Dtype::kUint64 ? given : x;
  return graph.select(apply_typed(graph, kIdOf<Less>, {signed_one, Scalar(false)}),
                      within_as(Dtype::kFloat64, given), within_as(Dtype::kUint64, given));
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

NodeId clipped_by_norm(Graph& graph, NodeId x, NodeId norm, double most) {
  const NodeId limit = graph.constant(most, Dtype::kFloat64);
  const NodeId scaled = graph.apply(kIdOf<Multiply>, graph.cast(x, Dtype::kFloat64),
                                    graph.apply(kIdOf<Divide>, limit, norm));
  // A cast to bool would round away from zero, and so past the limit.
  const NodeId whole = graph.dtype(x) == Dtype::kBool ? graph.cast(scaled, Dtype::kInt8) : scaled;
  return graph.select(graph.apply(kIdOf<LessEqual>, norm, limit), x,
                      graph.cast(whole, graph.dtype(x)));
}

NodeId quotient_as(Graph& graph, NodeId x, NodeId divisor, Dtype dtype) {
  const NodeId quotient = graph.apply(kIdOf<Divide>, graph.cast(x, Dtype::kFloat64), divisor);
  return graph.cast(is_float(dtype) ? quotient : graph.apply(kIdOf<Round>, quotient), dtype);
}

}  // namespace tensorhold::formulas
