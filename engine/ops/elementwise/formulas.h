// The elementwise ops, as expressions in a Graph.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "engine/core/request.h"
#include "engine/ops/elementwise/graph.h"
#include "engine/ops/elementwise/typing.h"

namespace tensorhold {

/// What a formula is applied to.
struct Arguments {
  Graph& graph;
  std::span<const Term> inputs;
  const Attributes& attributes;
  /// The dtype of the output, if that is a view.
  std::optional<Dtype> target;
  /// For a formula with no inputs: sets the result's shape, and gives each element's row-major
  /// position in it.
  std::function<NodeId(const Shape&)> create;
};

/// An op whose inputs broadcast together, and which fuses with its neighbours.
struct ElementwiseOp {
  std::function<NodeId(const Arguments&)> formula;
};

namespace formulas {

/// Those of `compare_and_set`.
inline constexpr std::string_view kConditions =
    "close, not_close, equal, not_equal, less, less_equal, greater, greater_equal, abs_less, "
    "abs_less_equal, abs_greater, abs_greater_equal, infinite, nan";

NodeId copy(const Arguments& arguments);
NodeId ones_like(const Arguments& arguments);
NodeId cast(const Arguments& arguments);
NodeId clip(const Arguments& arguments);
NodeId where(const Arguments& arguments);
NodeId compare_and_set(const Arguments& arguments);

/// x, times `most / norm` if that is below 1, in its own dtype. `norm` is a float64.
NodeId clipped_by_norm(Graph& graph, NodeId x, NodeId norm, double most);

/// x over a float64, rounded to the nearest value of `dtype`.
NodeId quotient_as(Graph& graph, NodeId x, NodeId divisor, Dtype dtype);

NodeId full(const Arguments& arguments);
NodeId arange(const Arguments& arguments);
NodeId random_uniform(const Arguments& arguments);
NodeId random_normal(const Arguments& arguments);

}  // namespace formulas
}  // namespace tensorhold
