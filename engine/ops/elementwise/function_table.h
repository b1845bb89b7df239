// Every elementwise function. A row with a name is also an op, on both backends.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "engine/core/dtype.h"
#include "engine/ops/elementwise/activations.h"
#include "engine/ops/elementwise/arithmetic.h"
#include "engine/ops/elementwise/logic.h"
#include "engine/ops/elementwise/program.h"
#include "engine/ops/elementwise/random.h"
#include "engine/ops/elementwise/transcendental.h"

namespace tensorhold {

/// The dtype that a function's operands are given, where P is the one that they promote to.
enum class Typing : std::uint8_t {
  /// P.
  kPromoted,
  /// P, but int8 in place of bool.
  kArithmetic,
  /// P, which must not be bool.
  kNoBool,
  /// The narrowest float that holds each operand.
  kFloating,
  /// P if it is a float, and otherwise float64.
  kQuotient,
  /// P, except that integers always compare exactly.
  kComparison,
  /// bool.
  kLogical,
};

struct FunctionInfo {
  /// The function on operands of one dtype.
  struct Form {
    bool exists = false;
    Dtype result = Dtype::kBool;
    bool is_lengthy = false;
  };

  std::string_view name{};
  Typing typing = Typing::kPromoted;
  std::string_view summary{};
  int arity = 0;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): Form sets its own.
  std::array<Form, kAllDtypes.size()> forms{};

  constexpr const Form& on(Dtype operands) const {
    return forms[static_cast<std::size_t>(operands) - 1];
  }
};

template <class F>
struct Row : FunctionInfo {
  consteval explicit Row(std::string_view op = {}, Typing rule = {}, std::string_view words = {})
      : FunctionInfo{op, rule, words} {
    for (const Dtype dtype : kAllDtypes) {
      visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
        if constexpr (UnaryOn<F, T> || BinaryOn<F, T>) {
          arity = UnaryOn<F, T> ? 1 : 2;
          forms.at(static_cast<std::size_t>(dtype) - 1) = {true, dtype_of<ResultOf<F, T>>(),
                                                           kIsLengthy<F, T>};
        }
      });
    }
  }
};

template <class... Fs>
struct FunctionTable {
  static constexpr std::size_t kSize = sizeof...(Fs);

  template <std::size_t kId>
  using At = std::tuple_element_t<kId, std::tuple<Fs...>>;

  template <class F>
  static consteval FunctionId id_of() {
    const std::array matches = {std::is_same_v<F, Fs>...};
    FunctionId id = 0;
    while (!matches.at(id)) ++id;
    return id;
  }

  consteval explicit FunctionTable(const Row<Fs>&... given) : rows{given...} {}

  std::array<FunctionInfo, kSize> rows;
};

namespace functions {

consteval auto make_table() {
  using enum Typing;
  // clang-format off
  return FunctionTable(
      Row<Add>("add", kPromoted, "x + y."),
      Row<Subtract>("subtract", kNoBool, "x - y."),
      Row<Multiply>("multiply", kPromoted, "x * y."),
      Row<Divide>("divide", kQuotient, "x / y, as a float."),
      Row<SafeDivide>("safe_divide", kQuotient, "x / y, or 0 where y is 0."),
      Row<FloorDivide>("floor_divide", kArithmetic, "x / y, rounded down."),
      Row<TruncDivide>("trunc_divide", kArithmetic, "x / y, rounded toward zero."),
      Row<Remainder>("remainder", kArithmetic, "What floor_divide leaves, with the sign of y."),
      Row<Fmod>("fmod", kArithmetic, "What trunc_divide leaves, with the sign of x."),
      Row<IeeeRemainder>("ieee_remainder", kArithmetic, "x less the nearest multiple of y."),
      Row<Pow>("pow", kArithmetic, "x to the power of y."),
      Row<PowDerivative>("pow_derivative", kArithmetic, "y * pow(x, y - 1)."),
      Row<SquaredDifference>("squared_difference", kArithmetic, "The square of x - y."),
      Row<Maximum>("maximum", kPromoted, "The larger of x and y; NaN if either is."),
      Row<Minimum>("minimum", kPromoted, "The smaller of x and y; NaN if either is."),
      Row<AbsMaximum>("abs_maximum", kPromoted, "The operand of larger magnitude; y on a tie."),
      Row<AbsMinimum>("abs_minimum", kPromoted, "The operand of smaller magnitude; y on a tie."),
      Row<ReplaceNan>("replace_nan", kPromoted, "x, or y where x is NaN."),
      Row<Atan2>("atan2", kFloating, "The angle whose tangent is x / y."),
      Row<LogBase>("log_base", kFloating, "The logarithm of x to the base y."),
      Row<Igamma>("igamma", kFloating, "The regularised lower incomplete gamma P(x, y)."),
      Row<Igammac>("igammac", kFloating, "The regularised upper incomplete gamma Q(x, y)."),
      Row<Equal>("equal", kComparison, "x == y."),
      Row<NotEqual>("not_equal", kComparison, "x != y."),
      Row<Less>("less", kComparison, "x < y."),
      Row<LessEqual>("less_equal", kComparison, "x <= y."),
      Row<Greater>("greater", kComparison, "x > y."),
      Row<GreaterEqual>("greater_equal", kComparison, "x >= y."),
      Row<LogicalAnd>("logical_and", kLogical, "Whether both are nonzero."),
      Row<LogicalOr>("logical_or", kLogical, "Whether either is nonzero."),
      Row<LogicalXor>("logical_xor", kLogical, "Whether exactly one is nonzero."),
      Row<BitwiseAnd>("bitwise_and", kPromoted, "The bits that both have."),
      Row<BitwiseOr>("bitwise_or", kPromoted, "The bits that either has."),
      Row<BitwiseXor>("bitwise_xor", kPromoted, "The bits that exactly one has."),
      Row<LeftShift>("bitwise_left_shift", kArithmetic, "x << y."),
      Row<RightShift>("bitwise_right_shift", kArithmetic, "x >> y, keeping the sign."),
      Row<Elu>("elu", kFloating, "x, or y * expm1(x) below 0."),
      Row<EluDerivative>("elu_derivative", kFloating, "1, or y * exp(x) where x is below 0."),
      Row<LeakyRelu>("leaky_relu", kArithmetic, "x, or y * x below 0."),
      Row<LeakyReluDerivative>("leaky_relu_derivative", kArithmetic, "1, or y where x is below 0."),
      Row<Relu6>("relu6", kArithmetic, "minimum(maximum(x, y), 6)."),
      Row<UnitStep>("step", kPromoted, "1 where x > y, and 0 elsewhere."),
      Row<SmoothLabels>("smooth_labels", kFloating, "x * (1 - y) + y / 2."),

      Row<Abs>("abs", kPromoted, "The magnitude of x."),
      Row<Sign>("sign", kNoBool, "-1, 0, 1 or NaN."),
      Row<Negative>("negative", kNoBool, "-x."),
      Row<Round>("round", kPromoted, "The nearest whole number; ties go to the even one."),
      Row<RoundHalfAway>("round_half_away", kPromoted, "The nearest whole number; ties leave 0."),
      Row<Ceil>("ceil", kPromoted, "x, rounded up."),
      Row<Floor>("floor", kPromoted, "x, rounded down."),
      Row<Trunc>("trunc", kPromoted, "x, rounded toward zero."),
      Row<Square>("square", kArithmetic, "x * x."),
      Row<Cube>("cube", kArithmetic, "x * x * x."),
      Row<Reciprocal>("reciprocal", kArithmetic, "1 / x; truncated, for integers."),
      Row<OneMinus>("one_minus", kArithmetic, "1 - x."),
      Row<TimesOneMinus>("times_one_minus", kArithmetic, "x * (1 - x)."),
      Row<Sqrt>("sqrt", kFloating, "The square root."),
      Row<Rsqrt>("rsqrt", kFloating, "1 / sqrt(x)."),
      Row<Exp>("exp", kFloating, "e to the power of x."),
      Row<Expm1>("expm1", kFloating, "exp(x) - 1, accurate near 0."),
      Row<Log>("log", kFloating, "The natural logarithm."),
      Row<Log1p>("log1p", kFloating, "log(1 + x), accurate near 0."),
      Row<Sin>("sin", kFloating, "The sine."),
      Row<Cos>("cos", kFloating, "The cosine."),
      Row<Tan>("tan", kFloating, "The tangent."),
      Row<Tanh>("tanh", kFloating, "The hyperbolic tangent."),
      Row<Erf>("erf", kFloating, "The error function."),
      Row<Sigmoid>("sigmoid", kFloating, "1 / (1 + exp(-x))."),
      Row<Softplus>("softplus", kFloating, "log(1 + exp(x))."),
      Row<Gelu>("gelu", kFloating, "x * (1 + erf(x / sqrt(2))) / 2."),
      Row<IsNan>("isnan", kPromoted, "Whether x is NaN."),
      Row<IsInf>("isinf", kPromoted, "Whether x is infinite."),
      Row<IsFinite>("isfinite", kPromoted, "Whether x is neither NaN nor infinite."),
      Row<LogicalNot>("logical_not", kLogical, "Whether x is 0."),
      Row<BitwiseInvert>("bitwise_invert", kPromoted, "The bits that x lacks."),

      // The steps of other ops.
      Row<RandomBits>(), Row<RandomUnit>(), Row<RandomNormal>(), Row<MultiplyHigh>(),
      Row<Convert<Bool8>>(), Row<Convert<std::int8_t>>(), Row<Convert<std::int16_t>>(),
      Row<Convert<std::int32_t>>(), Row<Convert<std::int64_t>>(), Row<Convert<std::uint8_t>>(),
      Row<Convert<std::uint16_t>>(), Row<Convert<std::uint32_t>>(), Row<Convert<std::uint64_t>>(),
      Row<Convert<Float16>>(), Row<Convert<BFloat16>>(), Row<Convert<float>>(),
      Row<Convert<double>>());
  // clang-format on
}

}  // namespace functions

using Functions = decltype(functions::make_table());
inline constexpr Functions kFunctions = functions::make_table();

template <class F>
inline constexpr FunctionId kIdOf = Functions::id_of<F>();

/// Calls `visitor(F{}, std::type_identity<T>{})` with a function and a dtype that it accepts.
template <std::size_t kBegin = 0, std::size_t kEnd = Functions::kSize, class Visitor>
TENSORHOLD_PORTABLE void visit_function(FunctionId id, Dtype dtype, const Visitor& visitor) {
  if constexpr (constexpr std::size_t kMiddle = (kBegin + kEnd) / 2; kMiddle == kBegin) {
    using F = Functions::At<kBegin>;
    visit_dtype(dtype, [&]<class T>([[maybe_unused]] std::type_identity<T> type) {
      if constexpr (UnaryOn<F, T> || BinaryOn<F, T>) visitor(F{}, type);
    });
  } else if (id < kMiddle) {
    visit_function<kBegin, kMiddle>(id, dtype, visitor);
  } else {
    visit_function<kMiddle, kEnd>(id, dtype, visitor);
  }
}

}  // namespace tensorhold
