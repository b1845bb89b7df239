// The inputs and outputs of ops. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "engine/core/array.h"

namespace tensorhold {

using Integers = std::vector<std::int64_t>;

/// Python's `start:stop:step`.
struct Range {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

using Index = std::variant<std::int64_t, Range, NewAxis, Ellipsis>;

struct Subscript {
  std::vector<Index> indices;
};

/// With no axes, reverses them.
struct Transpose {
  Integers axes;
};

/// One extent may be -1.
struct Reshape {
  Shape shape;
};

using ViewStep = std::variant<Subscript, Transpose, Reshape>;

/// A number with no dtype of its own: it takes that of the arrays beside it, where it can.
using Scalar = std::variant<bool, std::int64_t, std::uint64_t, double>;

/// The name of an array or a group, a small array by value, or a number; and a view of that.
///
///   Operand("m").subscript({Range{}, 2})   // m[:, 2]
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a list of operands reads as {"a", 2.5}.
  Operand(std::string name) : source_(std::move(name)) {}
  Operand(const char* name) : source_(std::string(name)) {}
  Operand(Array array) : source_(std::move(array)) {}
  Operand(Scalar scalar) : source_(scalar) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : source_(to_scalar(number)) {}
  // NOLINTEND(google-explicit-constructor)

  /// Each is null unless the operand is of that kind.
  const std::string* name() const { return std::get_if<std::string>(&source_); }
  const Array* array() const { return std::get_if<Array>(&source_); }
  const Scalar* scalar() const { return std::get_if<Scalar>(&source_); }

  /// Applied in order. An output with no steps replaces its array; one with any writes into it.
  const std::vector<ViewStep>& view() const { return view_; }

  Operand with_view(std::vector<ViewStep> steps) && {
    for (ViewStep& step : steps) view_.push_back(std::move(step));
    return std::move(*this);
  }

  Operand subscript(std::vector<Index> indices) const {
    return then(Subscript{std::move(indices)});
  }
  Operand transpose(Integers axes = {}) const { return then(Transpose{std::move(axes)}); }
  Operand reshape(Shape shape) const { return then(Reshape{std::move(shape)}); }

 private:
  template <class Number>
  static Scalar to_scalar(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      return number;
    } else if constexpr (std::floating_point<Number>) {
      return static_cast<double>(number);
    } else if constexpr (std::signed_integral<Number>) {
      return std::int64_t{number};
    } else {
      return std::uint64_t{number};
    }
  }

  Operand then(ViewStep step) const { return Operand(*this).with_view({std::move(step)}); }

  std::variant<std::string, Array, Scalar> source_;
  std::vector<ViewStep> view_;
};

}  // namespace tensorhold
