#include "engine/ops/elementwise/typing.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "engine/core/fail.h"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold {
namespace {

bool is_integer(Dtype dtype) { return dtype != Dtype::kBool && !is_float(dtype); }

int kind_rank(Dtype dtype) { return is_float(dtype) ? 2 : static_cast<int>(is_integer(dtype)); }

Dtype own_dtype(const Graph& graph, const Term& term) {
  const auto* node = std::get_if<NodeId>(&term);
  return node != nullptr ? graph.dtype(*node) : default_dtype(std::get<Scalar>(term));
}

Dtype floating_dtype(const Graph& graph, std::span<const Term> terms, Dtype common) {
  if (is_float(common)) return common;
  Dtype result = Dtype::kFloat16;
  for (const Term& term : terms) {
    result =
        promote(result, std::holds_alternative<NodeId>(term) ? own_dtype(graph, term) : common);
  }
  return result;
}

Dtype operand_dtype(const Graph& graph, Typing typing, std::span<const Term> terms) {
  const Dtype common = common_dtype(graph, terms);
  switch (typing) {
    case Typing::kArithmetic: return common == Dtype::kBool ? Dtype::kInt8 : common;
    case Typing::kFloating: return floating_dtype(graph, terms, common);
    case Typing::kQuotient: return is_float(common) ? common : Dtype::kFloat64;
    case Typing::kLogical: return Dtype::kBool;
    case Typing::kNoBool:
      if (common == Dtype::kBool) reject("does not apply to bool; use a logical op, or cast");
      break;
    case Typing::kPromoted:
    case Typing::kComparison: break;
  }
  return common;
}

/// Compares integers that no one dtype may hold.
NodeId compare_exactly(Graph& graph, FunctionId function, const Term& x, const Term& y) {
  const auto compare_as = [&](Dtype dtype, NodeId a, NodeId b) {
    return graph.apply(function, graph.cast(a, dtype), graph.cast(b, dtype));
  };
  const NodeId a = to_dtype(graph, x, own_dtype(graph, x));
  const NodeId b = to_dtype(graph, y, own_dtype(graph, y));
  if (const Dtype common = promote(graph.dtype(a), graph.dtype(b)); !is_float(common)) {
    return compare_as(common, a, b);
  }
  // One is a uint64. Where the other is negative, 0 stands in for it.
  const bool is_a_signed = graph.dtype(b) == Dtype::kUint64;
  const NodeId signed_one = graph.cast(is_a_signed ? a : b, Dtype::kInt64);
  const NodeId zero = graph.constant(false, Dtype::kInt64);
  return graph.select(
      graph.apply(kIdOf<functions::Less>, signed_one, zero),
      compare_as(Dtype::kInt64, is_a_signed ? signed_one : zero, is_a_signed ? zero : signed_one),
      compare_as(Dtype::kUint64, a, b));
}

}  // namespace

Dtype default_dtype(const Scalar& scalar) {
  if (std::holds_alternative<bool>(scalar)) return Dtype::kBool;
  if (std::holds_alternative<double>(scalar)) return Dtype::kFloat64;
  return overflows(scalar, Dtype::kInt64) ? Dtype::kUint64 : Dtype::kInt64;
}

Dtype common_dtype(const Graph& graph, std::span<const Term> terms) {
  Promotion promotion;
  Dtype of_scalars = Dtype::kBool;
  for (const Term& term : terms) {
    const Dtype own = own_dtype(graph, term);
    if (std::holds_alternative<NodeId>(term)) {
      promotion.add(own);
    } else {
      // Among the default dtypes, the later one is the higher.
      of_scalars = std::max(of_scalars, own);
    }
  }
  const Dtype of_arrays = promotion.result();
  return kind_rank(of_scalars) > kind_rank(of_arrays) ? of_scalars : of_arrays;
}

bool overflows(const Term& term, Dtype dtype) {
  const auto* scalar = std::get_if<Scalar>(&term);
  if (scalar == nullptr) return false;
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::integral<T>) {
      if (const auto* value = std::get_if<std::int64_t>(scalar)) return !std::in_range<T>(*value);
      if (const auto* value = std::get_if<std::uint64_t>(scalar)) return !std::in_range<T>(*value);
    }
    return false;
  });
}

NodeId to_dtype(Graph& graph, const Term& term, Dtype dtype) {
  const auto* scalar = std::get_if<Scalar>(&term);
  if (scalar == nullptr) return graph.cast(std::get<NodeId>(term), dtype);
  if (overflows(term, dtype)) {
    std::visit([&](auto value) { reject("{} is out of range for {}", value, to_string(dtype)); },
               *scalar);
  }
  return graph.constant(*scalar, dtype);
}

NodeId apply_typed(Graph& graph, FunctionId function, std::span<const Term> terms) {
  const Typing typing = kFunctions.rows.at(function).typing;
  const Dtype dtype = operand_dtype(graph, typing, terms);
  const auto is_whole = [&](const Term& term) { return !is_float(own_dtype(graph, term)); };
  if (typing == Typing::kComparison && std::ranges::all_of(terms, is_whole) &&
      (is_float(dtype) || overflows(terms[0], dtype) || overflows(terms[1], dtype))) {
    return compare_exactly(graph, function, terms[0], terms[1]);
  }
  const NodeId x = to_dtype(graph, terms[0], dtype);
  if (terms.size() == 1) return graph.apply(function, x);
  return graph.apply(function, x, to_dtype(graph, terms[1], dtype));
}

void check_storable(Dtype result, Dtype target) {
  const bool loses_sign =
      kind_of(result) == DtypeKind::kSigned && kind_of(target) == DtypeKind::kUnsigned;
  if (kind_rank(result) > kind_rank(target) || loses_sign) {
    reject("the result is {}, and the view that it goes to is {}; cast it first", to_string(result),
           to_string(target));
  }
}

}  // namespace tensorhold
