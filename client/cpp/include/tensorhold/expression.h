#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/core/request.h"

namespace tensorhold {

/// Ops that have been written down and not yet run. An expression becomes one request, in which the
/// server fuses what it can. Copies share their parts, and a shared part is computed once.
///
///   const Expression a("a");
///   hold.assign("y", Expression::of("abs", {a.subscript({Range{.step = 2}}) * 2 - 1}));
class Expression {
 public:
  // NOLINTBEGIN(google-explicit-constructor): `a * 2` reads as it does in NumPy.
  Expression(Operand operand) : operand_(std::move(operand)) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expression(Number number) : operand_(number) {}
  // NOLINTEND(google-explicit-constructor)

  /// A stored array or group.
  explicit Expression(std::string name) : operand_(std::move(name)) {}
  explicit Expression(const char* name) : operand_(name) {}

  /// The result of any op with one output.
  static Expression of(std::string op, std::vector<Expression> inputs, Attributes attributes = {});

  Expression subscript(std::vector<Index> indices) const {
    return {call_, operand_.subscript(std::move(indices))};
  }
  Expression transpose(Integers axes = {}) const {
    return {call_, operand_.transpose(std::move(axes))};
  }
  Expression reshape(Shape shape) const { return {call_, operand_.reshape(std::move(shape))}; }

  /// The request that stores it in an array, a group or a view.
  Request assign_to(Operand output) const;

  /// The query that reads it.
  Query query() const;

  friend Expression operator-(const Expression& x) { return of("negative", {x}); }
  friend Expression operator+(const Expression& x, const Expression& y) {
    return of("add", {x, y});
  }
  friend Expression operator-(const Expression& x, const Expression& y) {
    return of("subtract", {x, y});
  }
  friend Expression operator*(const Expression& x, const Expression& y) {
    return of("multiply", {x, y});
  }
  friend Expression operator/(const Expression& x, const Expression& y) {
    return of("divide", {x, y});
  }

 private:
  struct Call;
  class Lowering;

  Expression(std::shared_ptr<const Call> call, Operand operand)
      : call_(std::move(call)), operand_(std::move(operand)) {}

  bool is_group() const;

  /// If there is a call, only the view of the operand counts.
  std::shared_ptr<const Call> call_;
  Operand operand_;
};

}  // namespace tensorhold
