// NumPy's rules for the dtypes of operands.
#pragma once

#include <initializer_list>
#include <span>
#include <variant>

#include "engine/ops/elementwise/graph.h"

namespace tensorhold {

/// An operand of an elementwise op.
using Term = std::variant<NodeId, Scalar>;

/// The dtype that a scalar has when there is no array beside it.
Dtype default_dtype(const Scalar& scalar);

/// The dtype that holds all the terms. A scalar counts only if it is of a higher kind than the
/// arrays: a float beside integers, or an integer beside bools.
Dtype common_dtype(const Graph& graph, std::span<const Term> terms);

/// Whether `term` is an integer scalar that an integer `dtype` cannot hold.
bool overflows(const Term& term, Dtype dtype);

/// Refuses a scalar that overflows.
NodeId to_dtype(Graph& graph, const Term& term, Dtype dtype);

/// Applies a function, after giving its operands the dtype that its row asks for.
NodeId apply_typed(Graph& graph, FunctionId function, std::span<const Term> terms);

inline NodeId apply_typed(Graph& graph, FunctionId function, std::initializer_list<Term> terms) {
  return apply_typed(graph, function, std::span(terms));
}

/// Refuses to store a result where it would change its kind, as a float would among integers.
void check_storable(Dtype result, Dtype target);

}  // namespace tensorhold
