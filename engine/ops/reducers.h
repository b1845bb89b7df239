// The arithmetic of reductions, which both backends compile.
//
// A reducer turns each element into a State with `term`, and merges states with `merge`, in any
// grouping. `finish` gives the bits of the result.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "engine/core/convert.h"
#include "engine/ops/order_key.h"

namespace tensorhold {

enum class Reduction : std::uint8_t {
  /// The sum, over `divisor`.
  kSum,
  kProduct,
  /// The sum of the squared distances from a centre, over `divisor`; and the root of that.
  kSquares,
  kRootSquares,
  kMin,
  kMax,
  kArgMin,
  kArgMax,
  kCountNonzero,
  kCountNotFinite,
  kAny,
  kAll,
};

struct ReductionRule {
  Reduction kind;
  Dtype input;
  Dtype output;
  double divisor = 1;
};

namespace reducers {

/// Where an element lies: its place along the reduced axis, and the centre of its sub-array.
struct Place {
  std::uint64_t index;
  double center;
};

/// For reducers that read an element's value. Wide is double, or uint64, which wraps.
template <class Wide>
struct OfValues {
  using State = Wide;

  ReductionRule rule;

  template <class Visitor>
  TENSORHOLD_PORTABLE void visit_element(const Visitor& visitor) const {
    visit_dtype(rule.input, [&]<class T>([[maybe_unused]] std::type_identity<T> type) {
      if constexpr (std::floating_point<Wide> || !FloatElement<T>) visitor(type);
    });
  }

  TENSORHOLD_PORTABLE std::uint64_t finish(State state) const {
    if constexpr (std::floating_point<Wide>) {
      state /= rule.divisor;
      if (rule.kind == Reduction::kRootSquares) state = std::sqrt(state);
      return convert_to_bits(rule.output, state);
    } else {
      return state;
    }
  }
};

template <class Wide>
struct Sum : OfValues<Wide> {
  TENSORHOLD_PORTABLE static Wide identity() { return 0; }
  TENSORHOLD_PORTABLE static Wide merge(Wide a, Wide b) { return a + b; }
  TENSORHOLD_PORTABLE static Wide term(auto element, Place /*place*/) {
    return widen<Wide>(element);
  }
};

template <class Wide>
struct Product : Sum<Wide> {
  TENSORHOLD_PORTABLE static Wide identity() { return 1; }
  TENSORHOLD_PORTABLE static Wide merge(Wide a, Wide b) { return a * b; }
};

struct Squares : Sum<double> {
  TENSORHOLD_PORTABLE static double term(auto element, Place place) {
    const double distance = widen<double>(element) - place.center;
    return distance * distance;
  }
};

/// Counts the elements whose bits, without a float's sign, lie in a range.
struct Count {
  using State = std::uint64_t;

  explicit Count(const ReductionRule& given) : rule(given), width(size_of(given.input)) {
    if (is_float(rule.input)) mask = (std::uint64_t{1} << ((8 * width) - 1)) - 1;
    if (rule.kind == Reduction::kAll) least = most = 0;
    if (rule.kind == Reduction::kCountNotFinite) {
      least = convert_to_bits(rule.input, std::numeric_limits<float>::infinity());
    }
  }

  template <class Visitor>
  TENSORHOLD_PORTABLE void visit_element(const Visitor& visitor) const {
    visit_width(width, visitor);
  }

  TENSORHOLD_PORTABLE static State identity() { return 0; }
  TENSORHOLD_PORTABLE static State merge(State a, State b) { return a + b; }

  template <class Bits>
  TENSORHOLD_PORTABLE State term(Bits bits, Place /*place*/) const {
    using Key = KeyOf<Bits>;
    return Key((bits & Key(mask)) - Key(least)) <= Key(most - least) ? 1 : 0;
  }

  TENSORHOLD_PORTABLE std::uint64_t finish(State count) const {
    if (rule.output != Dtype::kBool) return count;
    return (count == 0) == (rule.kind == Reduction::kAll) ? 1 : 0;
  }

  ReductionRule rule;
  std::size_t width;
  std::uint64_t mask = ~std::uint64_t{0};
  std::uint64_t least = 1;
  std::uint64_t most = ~std::uint64_t{0};
};

/// Keeps the highest key: of the values for a maximum, and of their mirror images for a minimum.
/// NaN has the highest in both cases.
template <class Key>
struct Extreme {
  using State = Key;

  Dtype dtype;
  bool is_minimum;

  template <class Visitor>
  TENSORHOLD_PORTABLE void visit_element(const Visitor& visitor) const {
    visit_dtype(dtype, [&]<class T>([[maybe_unused]] std::type_identity<T> type) {
      if constexpr (std::same_as<KeyOf<T>, Key>) visitor(type);
    });
  }

  template <class Value>
  TENSORHOLD_PORTABLE Value mirror(Value value) const {
    if constexpr (std::floating_point<Value>) {
      return value * (is_minimum ? -1 : 1);
    } else {
      return value ^ static_cast<Value>(is_minimum ? -1 : 0);
    }
  }

  TENSORHOLD_PORTABLE static State identity() { return 0; }
  TENSORHOLD_PORTABLE static State merge(State a, State b) { return a > b ? a : b; }

  template <class T>
  TENSORHOLD_PORTABLE State term(T element, Place /*place*/) const {
    return order_key(mirror(widen<KeyValue<T>>(element)));
  }

  TENSORHOLD_PORTABLE std::uint64_t finish(State key) const {
    return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> std::uint64_t {
      return bits_of(convert<T>(mirror(from_order_key<KeyValue<T>>(static_cast<KeyOf<T>>(key)))));
    });
  }
};

/// Keeps the first place of the highest key.
struct ArgExtreme : Extreme<std::uint64_t> {
  struct State {
    std::uint64_t key;
    std::uint64_t index;
  };

  template <class Visitor>
  TENSORHOLD_PORTABLE void visit_element(const Visitor& visitor) const {
    visit_dtype(dtype, visitor);
  }

  TENSORHOLD_PORTABLE static State identity() { return {0, ~std::uint64_t{0}}; }

  TENSORHOLD_PORTABLE static State merge(State a, State b) {
    const bool takes_b = b.key > a.key || (b.key == a.key && b.index < a.index);
    return {takes_b ? b.key : a.key, takes_b ? b.index : a.index};
  }

  /// Adding 0 makes the two zeros tie.
  template <class T>
  TENSORHOLD_PORTABLE State term(T element, Place place) const {
    return {order_key(mirror(widen<KeyValue<T>>(element)) + 0), place.index};
  }

  TENSORHOLD_PORTABLE static std::uint64_t finish(State state) { return state.index; }
};

/// No State is larger.
inline constexpr std::size_t kMaxStateBytes = sizeof(ArgExtreme::State);

}  // namespace reducers

/// Calls `visitor` with the reducer that carries out `rule`.
template <class Visitor>
void visit_reducer(const ReductionRule& rule, const Visitor& visitor) {
  using enum Reduction;
  const bool is_real = is_float(rule.output);
  switch (rule.kind) {
    case kSum:
      if (is_real) return visitor(reducers::Sum<double>{{rule}});
      return visitor(reducers::Sum<std::uint64_t>{{rule}});
    case kProduct:
      if (is_real) return visitor(reducers::Product<double>{{{rule}}});
      return visitor(reducers::Product<std::uint64_t>{{{rule}}});
    case kSquares:
    case kRootSquares: return visitor(reducers::Squares{{{rule}}});
    case kMin:
    case kMax:
      if (size_of(rule.input) == 8)
        return visitor(reducers::Extreme<std::uint64_t>{rule.input, rule.kind == kMin});
      return visitor(reducers::Extreme<std::uint32_t>{rule.input, rule.kind == kMin});
    case kArgMin:
    case kArgMax: return visitor(reducers::ArgExtreme{{rule.input, rule.kind == kArgMin}});
    case kCountNonzero:
    case kCountNotFinite:
    case kAny:
    case kAll: return visitor(reducers::Count(rule));
  }
}

}  // namespace tensorhold
