// The ops that make an array from nothing: each element is a function of its position.
#include <cmath>
#include <variant>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/ops/elementwise/formulas.h"
#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::formulas {
namespace {

using functions::Add;
using functions::Multiply;

double as_real(const Scalar& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

/// Refuses a real, unless it is whole and small enough not to have been rounded.
std::int64_t as_whole(const Scalar& number, Dtype dtype) {
  if (const auto* whole = std::get_if<std::int64_t>(&number)) return *whole;
  const double real = as_real(number);
  if (real != std::trunc(real) || std::abs(real) > 0x1p53) {
    reject("{} takes whole numbers of up to 63 bits, but got {}", to_string(dtype), real);
  }
  return static_cast<std::int64_t>(real);
}

void check_holds(Dtype dtype, std::int64_t value) {
  if (dtype == Dtype::kBool ? value < 0 || value > 1 : overflows(Scalar(value), dtype)) {
    reject("{} is out of range for {}", value, to_string(dtype));
  }
}

Dtype dtype_or(const Arguments& arguments, Dtype otherwise) {
  return get_dtype(arguments.attributes).value_or(arguments.target.value_or(otherwise));
}

NodeId create_shape(const Arguments& arguments) {
  return arguments.create(required(get_integers(arguments.attributes, "shape"), "shape"));
}

/// offset + scale * x, in the dtype of x.
NodeId stretch(Graph& graph, NodeId x, const Scalar& offset, const Scalar& scale) {
  const Dtype dtype = graph.dtype(x);
  const NodeId scaled = graph.apply(kIdOf<Multiply>, x, graph.constant(scale, dtype));
  return graph.apply(kIdOf<Add>, scaled, graph.constant(offset, dtype));
}

NodeId draw(const Arguments& arguments, FunctionId function) {
  const NodeId seed = arguments.graph.constant(get_seed(arguments.attributes), Dtype::kUint64);
  return arguments.graph.apply(function, create_shape(arguments), seed);
}

/// The lowest value of a float dtype that is not below `bound`; or the highest that is below it.
double nearest_inside(Dtype dtype, double bound, bool is_low) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const T nearest = convert<T>(bound);
    const auto value = widen<double>(nearest);
    if ((value >= bound) == is_low) return value;
    const std::uint64_t bits = bits_of(nearest);
    if (value == 0) return widen<double>(element_in<T>(1U)) * (is_low ? 1 : -1);
    return widen<double>(element_in<T>((value > 0) == is_low ? bits + 1 : bits - 1));
  });
}

NodeId whole_range(const Arguments& arguments, std::int64_t start, std::int64_t stop,
                   std::int64_t step, Dtype dtype) {
  const __int128_t distance = (static_cast<__int128_t>(stop) - start) * (step > 0 ? 1 : -1);
  const __int128_t count = distance > 0 ? ((distance - 1) / functions::magnitude(step)) + 1 : 0;
  if (count > std::numeric_limits<std::int64_t>::max()) reject("the range is too long");
  if (count > 0 && !is_float(dtype)) {
    check_holds(dtype, start);
    check_holds(dtype, static_cast<std::int64_t>(start + ((count - 1) * step)));
  }
  const NodeId position = arguments.create({static_cast<std::int64_t>(count)});
  return stretch(arguments.graph, arguments.graph.cast(position, Dtype::kInt64), start, step);
}

NodeId real_range(const Arguments& arguments, double start, double stop, double step) {
  const double count = std::ceil((stop - start) / step);
  if (!(count < 0x1p63) || !std::isfinite(step)) reject("the range is not finite, or too long");
  const NodeId position = arguments.create({count > 0 ? static_cast<std::int64_t>(count) : 0});
  // NumPy steps by the distance between its first two values.
  return stretch(arguments.graph, arguments.graph.cast(position, Dtype::kFloat64), start,
                 count > 1 ? (start + step) - start : 0);
}

}  // namespace

NodeId full(const Arguments& arguments) {
  const Scalar value = required(get_number(arguments.attributes, "fill_value"), "fill_value");
  const Dtype dtype = dtype_or(arguments, default_dtype(value));
  create_shape(arguments);
  const bool is_whole = !is_float(dtype) && dtype != Dtype::kBool;
  return to_dtype(arguments.graph, is_whole ? Scalar(as_whole(value, dtype)) : value, dtype);
}

NodeId arange(const Arguments& arguments) {
  const Scalar start = get_number(arguments.attributes, "start").value_or(std::int64_t{0});
  const Scalar stop = required(get_number(arguments.attributes, "stop"), "stop");
  const Scalar step = get_number(arguments.attributes, "step").value_or(std::int64_t{1});
  if (as_real(step) == 0) reject("the step must not be 0");
  const Dtype natural = common_dtype(arguments.graph, std::to_array<Term>({start, stop, step}));
  const Dtype dtype = dtype_or(arguments, natural);
  const NodeId values = is_float(natural) && is_float(dtype)
                            ? real_range(arguments, as_real(start), as_real(stop), as_real(step))
                            : whole_range(arguments, as_whole(start, dtype), as_whole(stop, dtype),
                                          as_whole(step, dtype), dtype);
  return arguments.graph.cast(values, dtype);
}

NodeId random_uniform(const Arguments& arguments) {
  Graph& graph = arguments.graph;
  const Dtype dtype = dtype_or(arguments, Dtype::kFloat64);
  const Scalar low = get_number(arguments.attributes, "low").value_or(std::int64_t{0});
  const Scalar high = get_number(arguments.attributes, "high").value_or(std::int64_t{1});
  const auto refuse = [&] {
    reject("needs a finite range that holds a value of {}, but got [{}, {})", to_string(dtype),
           as_real(low), as_real(high));
  };

  if (!is_float(dtype)) {
    const std::int64_t least = as_whole(low, dtype);
    const std::int64_t end = as_whole(high, dtype);
    if (least >= end) refuse();
    check_holds(dtype, least);
    check_holds(dtype, end - 1);
    const NodeId offset =
        graph.apply(kIdOf<functions::MultiplyHigh>, draw(arguments, kIdOf<functions::RandomBits>),
                    graph.constant(wrapping(end) - wrapping(least), Dtype::kUint64));
    return graph.cast(graph.apply(kIdOf<Add>, offset, graph.constant(least, Dtype::kUint64)),
                      dtype);
  }

  const double width = as_real(high) - as_real(low);
  const double least = nearest_inside(dtype, as_real(low), true);
  const double most = nearest_inside(dtype, as_real(high), false);
  if (!std::isfinite(width) || least > most) refuse();
  NodeId value = stretch(graph, draw(arguments, kIdOf<functions::RandomUnit>), low, width);
  // Rounding must not carry a value out of the range.
  value = graph.apply(kIdOf<functions::Maximum>, value, graph.constant(least, Dtype::kFloat64));
  value = graph.apply(kIdOf<functions::Minimum>, value, graph.constant(most, Dtype::kFloat64));
  return graph.cast(value, dtype);
}

NodeId random_normal(const Arguments& arguments) {
  const Dtype dtype = dtype_or(arguments, Dtype::kFloat64);
  const double mean = get_real(arguments.attributes, "loc").value_or(0);
  const double scale = get_real(arguments.attributes, "scale").value_or(1);
  if (!is_float(dtype)) reject("makes floats, not {}", to_string(dtype));
  if (!std::isfinite(mean) || !std::isfinite(scale) || scale < 0) {
    reject("loc must be finite, and scale finite and not negative, but got {} and {}", mean, scale);
  }
  const NodeId standard = draw(arguments, kIdOf<functions::RandomNormal>);
  return arguments.graph.cast(stretch(arguments.graph, standard, mean, scale), dtype);
}

}  // namespace tensorhold::formulas
